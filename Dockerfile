# CUDA 12.6 supports the organisers' T4. The image runs on a CPU too.
ARG BASE=pytorch/pytorch:2.13.0-cuda12.6-cudnn9-runtime
FROM ${BASE}

# The Challenge requires these three lines as they are.
RUN mkdir /physionet
COPY ./ /physionet
WORKDIR /physionet

# The base keeps torch in the system's Python. The rest goes beside it, so torch is not installed twice.
RUN python3 -m pip install --no-cache-dir --break-system-packages --requirement requirements.txt
