"""The HTTP interface. Its docstrings and descriptions are the OpenAPI docs."""

import json
import pathlib
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Form, Path, Query, Request, Response, UploadFile
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from stethos.datasets.sites import site_in
from stethos.types import Murmur, Outcome
from stethos.version import __version__
from stethos.web import exports, live
from stethos.web.campaign import DETAILS, Campaign
from stethos.web.files import NamedBytes, last_part
from stethos.web.guard import MAX_UPLOAD_BYTES
from stethos.web.store import KEY, Review

LONGEST_NOTE = 10_000
AGE = "In years, or a group such as Child"
SITE = "AV, PV, TV, MV, or another word"
AUDIO_BODY = {
    "requestBody": {
        "description": "The bytes of one audio file",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Problem(BaseModel):
    detail: str = Field(description="The cause, in plain words")


class NewPatient(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str = Field(description="Up to 60 characters, and different for each patient")
    age: str = Field("", max_length=40, description=AGE)
    sex: str = Field("", max_length=40, description="female or male")
    height: str = Field("", max_length=40, description="In cm")
    weight: str = Field("", max_length=40, description="In kg")
    pregnant: str = Field("", max_length=40, description="yes or no")

    @property
    def details(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in DETAILS}


class Correction(NewPatient):
    revision: int = Field(description="The patient's `revision` when you read them")


class NewReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    murmur: Murmur | None = None
    outcome: Outcome | None = Field(None, description="After a full examination")
    note: str = Field("", max_length=LONGEST_NOTE)
    reviewed: list[str] = Field(description="The keys of the recordings that the clinician could listen to")
    murmur_in: list[str] = Field([], description="The keys of those with the murmur, if that is known")
    revision: int = Field(description="The review's `revision` when you read it: 0 if there was none")


class Confirmation(BaseModel):
    recordings: list[str] = Field(description="The keys of the recordings that you have checked")


class NewSite(BaseModel):
    site: str | None = Field(max_length=40, description=SITE)


async def _campaign(request: Request) -> Campaign:
    campaign: Campaign = request.app.state.campaign
    return campaign


async def _body(request: Request) -> bytes:
    return await request.body()


TheCampaign = Annotated[Campaign, Depends(_campaign)]
Audio = Annotated[bytes, Depends(_body)]
PatientKey = Annotated[str, Path(pattern=f"^{KEY}$", description="The patient's `key`")]
RecordingKey = Annotated[str, Path(pattern=f"^{KEY}$", description="32 hexadecimal digits")]

router = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the docs: the guard has checked it already
    responses={"default": {"model": Problem, "description": "The request was refused"}},
)


def _json(content: Any, status: int = 200) -> Response:
    """FastAPI's own encoder would take longer over a result than the model does."""
    return Response(json.dumps(content), status, media_type="application/json")


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


@router.post("/screen", tags=["Screening"])
def screen(
    campaign: TheCampaign,
    files: Annotated[list[UploadFile], File(description="One patient's recordings, in any audio format")],
    sites: Annotated[list[str] | None, Form(description="One for each file; else the names tell")] = None,
    patient: Annotated[str | None, Form(description="An id; else the files' names give one")] = None,
    age: Annotated[str | None, Form(description=AGE)] = None,
    sex: Annotated[str | None, Form(description="female or male")] = None,
    height: Annotated[str | None, Form(description="In cm")] = None,
    weight: Annotated[str | None, Form(description="In kg")] = None,
    pregnant: Annotated[str | None, Form(description="yes or no")] = None,
) -> Response:
    """Screen one patient. The answer is the JSON of `stethos screen --json`. Nothing is stored."""
    recordings = [NamedBytes(file.file.read(), file.filename or "") for file in files]
    person: dict[str, Any] = dict(zip(DETAILS, (age, sex, height, weight, pregnant), strict=True))
    return _json(campaign.model.screen(recordings, sites=sites, patient=patient, **person).as_dict())


@router.post("/live", tags=["Screening"], openapi_extra=AUDIO_BODY)
def check_sound(campaign: TheCampaign, content: Audio) -> live.Feedback:
    """Say whether the last seconds of a recording are good enough. No verdict, and nothing is stored."""
    return live.feedback(campaign.model, content)


@router.get("/patients", tags=["Patients"])
def list_patients(campaign: TheCampaign) -> Response:
    """A row for each patient, the newest first. Its `key` stands for the patient in the other calls."""
    with campaign.store.reading() as tables:
        return Response(tables.list_as_json(), media_type="application/json")


@router.post("/patients", tags=["Patients"], status_code=201)
def add_patient(campaign: TheCampaign, new: NewPatient) -> Response:
    """Add a patient with no recordings yet. This call, and each change below, answers with the patient."""
    return _json(campaign.patient(campaign.add_patient(new.id, new.details)), 201)


@router.get("/patients/{key}", tags=["Patients"])
def read_patient(campaign: TheCampaign, key: PatientKey) -> Response:
    """A patient's `details`, `recordings`, `review`, stored `result` and any `warning` about their files."""
    return _json(campaign.patient(key))


@router.put("/patients/{key}", tags=["Patients"])
def correct_patient(campaign: TheCampaign, key: PatientKey, new: Correction) -> Response:
    """Correct the id or the demographics. With new demographics, the patient is screened again."""
    campaign.correct_patient(key, new.id, new.details, new.revision)
    return _json(campaign.patient(key))


@router.delete("/patients/{key}", tags=["Patients"], status_code=204)
def delete_patient(campaign: TheCampaign, key: PatientKey) -> None:
    """Delete a patient with their audio, results and review. This cannot be undone."""
    campaign.delete_patient(key)


@router.post("/patients/{key}/screen", tags=["Patients"])
def screen_again(campaign: TheCampaign, key: PatientKey) -> Response:
    """Screen a patient with the model now in use. Another model's result moves to `earlier_results`."""
    campaign.screen_again(key)
    return _json(campaign.patient(key))


@router.put("/patients/{key}/review", tags=["Patients"])
def save_review(campaign: TheCampaign, key: PatientKey, new: NewReview) -> Response:
    """Store a clinician's label and note. They stand beside the model's result, and do not change it."""
    campaign.review(key, Review(**new.model_dump()))
    return _json(campaign.patient(key))


@router.put("/patients/{key}/recordings/{recording}", tags=["Recordings"], openapi_extra=AUDIO_BODY)
def add_recording(
    campaign: TheCampaign,
    key: PatientKey,
    recording: RecordingKey,
    content: Audio,
    name: Annotated[str, Query(max_length=255, description="The file's name")] = "",
    site: Annotated[str, Query(max_length=40, description=f"{SITE}; else the name tells")] = "",
    default_site: Annotated[str, Query(max_length=40, description="For a name that tells no site")] = "",
) -> Response:
    """Store a recording and screen the patient. Choose a random key for it: then a retry is safe."""
    site = site or site_in(pathlib.Path(last_part(name))) or default_site
    campaign.add_recording(key, recording, name, site, content)
    return _json(campaign.patient(key))


@router.post("/patients/{key}/confirm", tags=["Recordings"])
def confirm_recordings(campaign: TheCampaign, key: PatientKey, checked: Confirmation) -> Response:
    """Say that these recordings are this patient's, whatever their names show. That ends the `warning`."""
    campaign.confirm_recordings(key, checked.recordings)
    return _json(campaign.patient(key))


@router.get("/patients/{key}/recordings/{recording}", tags=["Recordings"], response_class=FileResponse)
def read_recording(campaign: TheCampaign, key: PatientKey, recording: RecordingKey) -> Response:
    """The original audio file."""
    path = campaign.recording_path(key, recording)
    return FileResponse(path, filename=path.name)


@router.patch("/patients/{key}/recordings/{recording}", tags=["Recordings"])
def change_site(campaign: TheCampaign, key: PatientKey, recording: RecordingKey, new: NewSite) -> Response:
    """Correct a recording's site, and screen the patient again."""
    campaign.move_recording(key, recording, new.site)
    return _json(campaign.patient(key))


@router.delete("/patients/{key}/recordings/{recording}", tags=["Recordings"])
def delete_recording(campaign: TheCampaign, key: PatientKey, recording: RecordingKey) -> Response:
    """Delete a recording with its audio, and screen the patient again."""
    campaign.delete_recording(key, recording)
    return _json(campaign.patient(key))


@router.get("/export/results.csv", tags=["Exports"], response_class=Response)
def export_results(campaign: TheCampaign) -> Response:
    """A row for each recording, with the model's result and the clinician's label."""
    table = exports.results_csv(campaign.store)
    return Response(table, headers=_download("stethos-results.csv"), media_type="text/csv")


@router.get("/export/labelled", tags=["Exports"])
def count_labelled(campaign: TheCampaign) -> Response:
    """How many `patients` and `recordings` the data folder below would hold."""
    files = exports.labelled_files(campaign.store)
    return _json({"patients": len({row["patient"] for _, row in files}), "recordings": len(files)})


@router.get("/export/data.zip", tags=["Exports"], response_class=StreamingResponse)
def export_data(campaign: TheCampaign) -> Response:
    """The recordings that a clinician has labelled, as a data folder for `stethos train`."""
    archive = exports.zipped_data_folder(exports.labelled_files(campaign.store))
    return StreamingResponse(
        archive, headers=_download(f"{exports.DATA_FOLDER}.zip"), media_type="application/zip"
    )


@router.get("/about", tags=["The server"])
def about(campaign: TheCampaign) -> Response:
    """The `version` of Stethos, the `model` in use with its `warnings`, the `folder` and the upload limit."""
    return _json(
        {
            "version": __version__,
            "model": campaign.model.id,
            "warnings": campaign.model.warnings(),
            "folder": str(campaign.store.folder.absolute()),
            "max_upload_bytes": MAX_UPLOAD_BYTES,
        }
    )


@router.post("/tickets", tags=["The server"])
async def new_ticket(request: Request) -> Response:
    """A `ticket` that stands in for the token once, as `?ticket=`, within two minutes."""
    return _json({"ticket": request.app.state.access.new_ticket()})


@router.post("/quit", tags=["The server"], status_code=204)
async def stop_server(request: Request) -> None:
    """Stop the server, once it has answered the requests that it is working on."""
    request.app.state.stop()
