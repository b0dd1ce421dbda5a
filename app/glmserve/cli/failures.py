"""How a command ends badly: one sentence, and an exit code that a script can act on."""

import re
from enum import IntEnum
from typing import Any

import click

from glmserve.cli.terminal import with_flags
from glmserve.errors import GlmserveError
from glmserve.wording import printable


class Exit(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    NOT_FOUND = 3
    TRY_LATER = 4
    KEY_REFUSED = 5
    INTERRUPTED = 130

    @classmethod
    def for_status(cls, status: int) -> "Exit":
        if status in (401, 403):
            return cls.KEY_REFUSED
        if status == 404:
            return cls.NOT_FOUND
        if status in (429, 502, 503, 504):
            return cls.TRY_LATER
        return cls.BAD_INPUT if 400 <= status < 500 else cls.FAILED


class Failure(Exception):
    def __init__(self, sentence: str, exit_code: Exit = Exit.BAD_INPUT) -> None:
        super().__init__(sentence)
        self.exit_code = exit_code


class Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Failure as error:
            sentence, exit_code = str(error), error.exit_code
        except GlmserveError as error:
            sentence, exit_code = _in_own_terms(error), Exit.for_status(error.status)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            sentence, exit_code = " ".join(error.format_message().split()), Exit.BAD_INPUT
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left.
        except OSError as error:
            sentence = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            exit_code = Exit.FAILED
        except KeyboardInterrupt as error:
            sentence, exit_code = str(error) or "Interrupted.", Exit.INTERRUPTED
        click.echo(f"Error: {printable(sentence)}", err=True)
        raise click.exceptions.Exit(exit_code)


def _in_own_terms(error: GlmserveError) -> str:
    if error.status == 401:
        return "The server needs a valid key: put it in GLMSERVE_API_KEYS."
    if error.code == "already_read":
        option, _, rest = error.detail.partition(" ")
        return f"--{option.replace('_', '-')} {rest}"
    if error.status == 409:
        return re.sub(r"\b(?<=[Ss]et )force(=true)?\b", "--force", error.detail)
    return with_flags(error.detail)
