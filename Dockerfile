ARG BASE=python:3.14-slim
FROM ${BASE}

# torch brings its CUDA 13 libraries, which support the organisers' T4. NVIDIA's container toolkit adds the
# driver. There is no NVIDIA_REQUIRE_CUDA, so with a driver older than 580 the image starts, and uses the CPU.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
# On a GPU, torch would build some kernels with Triton, which needs a C compiler. Use its ready-made ones.
ENV TORCH_DISABLE_NATIVE_JIT=1

# The Challenge requires these three lines as they are.
RUN mkdir /physionet
COPY ./ /physionet
WORKDIR /physionet

# The wheels hold every library that they need and the base lacks, OpenMP and FFmpeg among them.
RUN python3 -m pip install --no-cache-dir --root-user-action ignore --requirement requirements.txt
