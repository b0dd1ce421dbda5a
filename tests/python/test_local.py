"""What the package does to the process that imports it."""

import os
import socket
import subprocess
from multiprocessing.connection import Connection

import psutil
import pytest

import glmserve
from glmserve import errors
from glmserve.client import servers


def test_importing_loads_no_library_and_no_server_code(run_script):
    shown = run_script("""
        import os, sys
        before, variables = set(sys.modules), dict(os.environ)
        def loaded():
            new = set(sys.modules) - before
            print(*sorted(n for n in new if n.split(".")[0] not in sys.stdlib_module_names))
        import glmserve
        loaded()
        glmserve.Client
        loaded()
        assert variables == dict(os.environ)
    """)
    package, client = (line.split() for line in shown.splitlines())
    assert package == ["glmserve", "glmserve.errors"]
    others = {name for name in client if not name.startswith(("glmserve.client", "__"))}
    assert others == {*package, "glmserve.environment", "glmserve.wording"}


def test_a_plain_script_trains_and_is_left_as_it_was(run_script):
    shown = run_script("""
        import logging, os, signal, sys
        import glmserve, psutil

        def state():
            return [*logging.root.handlers], [signal.getsignal(number) for number in (2, 15)]

        before = state()
        one, other = glmserve.Client(data_dir="one"), glmserve.Client(data_dir="other")
        os.mkdir("elsewhere"), os.chdir("elsewhere")
        assert one.models() == other.models() == []
        assert len(psutil.Process().children(recursive=True)) == 2, "no job, so no worker"
        model = one.train("diabetes", name="m")
        if not (fork := os.fork()):
            sys.exit()
        os.waitpid(fork, 0)
        assert len(one.models()) == 1 and other.models() == [] and os.listdir() == []
        assert state() == before and "glmserve.server" not in sys.modules
        print(*(child.pid for child in psutil.Process().children(recursive=True)))
    """)
    assert shown.split() and not any(psutil.pid_exists(int(pid)) for pid in shown.split())


def test_the_server_ends_with_a_caller_that_is_killed(run_script):

    shown = run_script("""
        import os, glmserve, psutil
        client = glmserve.Client(data_dir="data")
        client.models()
        print(psutil.Process().children()[0].pid, flush=True)
        os._exit(0)
    """)
    assert has_ended(int(shown))


def has_ended(pid):
    try:
        return (
            psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
            or psutil.Process(pid).wait(10) is None
        )
    except psutil.NoSuchProcess:
        return True


def test_a_server_that_died_or_was_closed_starts_again(tmp_path, flats):
    others = set(psutil.Process().children())
    with glmserve.Client(data_dir=tmp_path) as client:
        dataset = client.upload(flats)
        (server,) = set(psutil.Process().children()) - others
        server.kill()
        server.wait()
        assert client.dataset(dataset.id) == dataset
    assert set(psutil.Process().children()) == others


def test_a_folder_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(errors.Unavailable, match="file") as failure:
        glmserve.Client(data_dir=tmp_path / "file/data").models()
    assert failure.value.code == "data_dir_unusable"


def test_an_unread_answer_does_not_cut_a_servers_end_short(tmp_path, monkeypatch):
    monkeypatch.setattr(servers, "_EXIT_SECONDS", 0)
    (ours, theirs), done = socket.socketpair(), tmp_path / "done"
    with theirs:
        theirs.sendall(b"an answer")
        process = subprocess.Popen(["sh", "-c", 'sleep 0.2; touch "$0"', done], stdin=theirs)
    servers._stop(os.getpid(), process, ours, Connection(os.dup(ours.fileno())))
    assert done.exists()


def test_a_private_server_loads_the_pages_when_a_report_is_asked_for(tmp_path):
    with glmserve.Client(data_dir=tmp_path, progress=False) as client:
        model = client.train("diabetes")
        assert "data:image/svg+xml" in model.report_html()
        with pytest.raises(errors.NotFound) as caught:
            client.endpoint("missing").report_html()
        assert caught.value.code == "model_not_found"
