import json
import os
import pty
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmserve.cli.terminal import with_flags
from glmserve.wording import printable

# Sets the window's title, clears the screen in the 8-bit way, and is markup to the table library.
HOSTILE = "\x1b]0;title\x07\x9b2J[bold]x"


@given(st.text())
def test_no_control_character_is_printed_and_json_keeps_its_meaning(text):
    assert not any(ord(c) < 0x20 or 0x7F <= ord(c) < 0xA0 for c in printable(text))
    assert json.loads(printable(json.dumps(text, ensure_ascii=False))) == text


@pytest.mark.parametrize(
    ("detail", "shown"),
    [
        ("Set the date_order option to dmy.", "Set --date-order to dmy."),
        ("A duration: set duration=m:ss.", "A duration: set --duration=m:ss."),
        ("Set first_year to change that.", "Set --first-year to change that."),
        ("Set totals_row=false to keep it.", "Set --no-totals-row to keep it."),
        ("It's 'header_row': set header_row.", "It's 'header_row': set --header-row."),
        ("Set column_type=date_order:text.", "Set --column-type=date_order:text."),
    ],
)
def test_a_reading_option_is_named_as_its_flag(detail, shown):
    assert with_flags(detail) == shown


def test_other_scripts_are_printed_as_they_are():
    assert printable("면적 (㎡) é") == "면적 (㎡) é"


@pytest.fixture
def on_terminal(launch, live_server):
    def run(*arguments):
        screen, device = pty.openpty()
        env = os.environ | {"GLMSERVE_URL": live_server.url, "TERM": "xterm"}
        shown = b""
        with launch(*arguments, stdout=device, stderr=device, env=env), suppress(OSError):
            os.close(device)
            while piece := os.read(screen, 4096):
                shown += piece
        os.close(screen)
        return shown.decode()

    return run


def test_a_files_text_cannot_drive_the_terminal(on_terminal, houses, tmp_path):
    file = tmp_path / "hostile.csv"
    file.write_text(houses.read_text().replace("area", HOSTILE).replace("York", f"Y{HOSTILE}"))
    trained = on_terminal("train", file, "--target", "town", "--name", "cli-hostile")
    assert "uploading" in trained and "%" in trained
    for shown in (
        trained,
        on_terminal("predict", "cli-hostile", file),
        on_terminal("report", HOSTILE + "absent"),
    ):
        assert "title" in shown
        assert not any(escape in shown for escape in ("\x1b]", "\x07", "\x9b"))
    assert "[bold]x" in trained
