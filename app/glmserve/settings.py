"""Every setting. Each is read from the variable `GLMSERVE_<NAME>`."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from glmserve.documented import Documented
from glmserve.errors import InvalidInput

MIB = 2**20
GIB = 2**30


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split_commas)]
PathPrefix = Annotated[
    str,
    Field(pattern=r"^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$"),
    BeforeValidator(lambda value: str(value).rstrip("/")),
]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Limits(Documented):
    """What one request or job may take."""

    max_upload_bytes: PositiveInt = 64 * GIB
    """The size of a file, both as sent and after decompression."""
    max_columns: PositiveInt = 50_000
    """The columns of a file."""
    max_cell_length: PositiveInt = 100_000
    """The characters of one cell."""
    max_json_bytes: PositiveInt = 64 * MIB
    """The size of a JSON request body, or of one object in a JSON file."""
    max_json_depth: PositiveInt = 32
    """The nesting of a JSON request body, or of a JSON file's records."""
    max_queued_jobs: PositiveInt = 1_000
    """The jobs that are waiting or running."""
    max_job_seconds: Seconds = 3_600
    """The time that one job may run."""
    max_answer_bytes: PositiveInt = GIB
    """The size of one answer."""
    max_work_memory_bytes: PositiveInt | None = None
    """The memory of all jobs and heavy requests together. Unset: most of what there is."""
    max_job_memory_bytes: PositiveInt | None = None
    """The memory of one job. Unset: all of `max_work_memory_bytes`."""

    @property
    def scratch_dir(self) -> Path:
        """Where work puts what is too large for memory."""
        return Path(tempfile.gettempdir())


class Settings(BaseSettings, Limits):
    """The settings include the limits, so they can be passed wherever `Limits` is asked for."""

    model_config = SettingsConfigDict(
        env_prefix="GLMSERVE_",
        env_ignore_empty=True,
        hide_input_in_errors=True,
    )

    host: str = "127.0.0.1"
    """The address to listen on. Anything but loopback needs a key."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on."""
    workers: PositiveInt = 1
    """The processes that answer requests. Each can keep one core busy."""
    path_prefix: PathPrefix = ""
    """The path under which a proxy shows the service, such as /glmserve."""
    idle_seconds: Seconds = 75
    """How long a client may leave its connection idle, or a request half sent."""
    data_dir: Path = Field(default_factory=lambda: user_data_path("glmserve"))
    """Holds uploads in progress and, by default, the database and the tables."""
    database_url: SecretStr | None = None
    """A `postgresql://` address. Unset: SQLite in the data folder."""
    tables_url: SecretStr | None = None
    """A shared folder or an `s3://bucket/prefix` address. Unset: `tables` in the data folder."""

    api_keys: Keys = []
    """Keys with full access, separated by commas."""
    predict_keys: Keys = []
    """Keys that may only predict, separated by commas."""
    api_key_file: Path | None = None
    """A file that holds one more key with full access. It is made if it is absent."""

    model_cache_bytes: PositiveInt | None = None
    """The memory of the models that are kept ready to predict. Unset: a tenth of what there is."""
    drift_days: int = Field(90, ge=1, le=3_660)
    """The days for which the counts of predicted rows are kept."""

    worker: bool = True
    """Whether `glmserve serve` also runs jobs."""
    job_slots: PositiveInt = 2
    """The jobs that one worker runs at once, each in a process of its own."""
    quick_job_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 5
    """While long jobs fill the slots, a waiting job is tried for this much CPU time. 0: never."""
    job_threads: PositiveInt | None = None
    """The threads of one job. Unset: the cores that the process may use, within its CPU quota."""
    worker_timeout_seconds: Seconds = 30
    """How long a worker may be silent before its jobs go to another."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe messages that are logged."""
    log_format: Literal["json", "text"] = "json"
    """One JSON object a line, or plain text."""

    @property
    def scratch_dir(self) -> Path:
        return self.data_dir / "scratch"


def read_settings(**flags: Any) -> Settings:
    """The flags that are not None, then the variables, then the defaults."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        subject = f"GLMSERVE_{fault['loc'][0]}".upper() if fault["loc"] else "A setting"
        # The value is not shown, since it may be a secret.
        detail = f"{subject}, or its flag, is wrong: {fault['msg']}."
        raise InvalidInput("invalid_setting", detail) from None
