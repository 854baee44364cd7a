"""Which daemon a client reaches, among a user's jobs and beside the system's."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from textwrap import dedent

import pytest
from support import command_json, command_run, daemon_run, wait_until

CONFINEMENTS = {
    "GPUs": "CUDA_VISIBLE_DEVICES=7 ",
    "CPUs": f"taskset -c {min(os.sched_getaffinity(0))} ",
    "priority": "nice ",
    "CPU time": "ulimit -t 1000; ",
    "memory": "ulimit -v 64000000; ",
}


@pytest.fixture
def home(folder, monkeypatch):
    """No socket is named, and the daemons that commands start are ended."""
    monkeypatch.delenv("AXFOLD_SOCKET")
    monkeypatch.setenv("AXFOLD_SYSTEM_SOCKET", str(folder / "socket"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    (folder / "x.txt").write_text("1\n2\n")
    monkeypatch.chdir(folder)
    yield folder
    for path in folder.glob("axfold/*.sock"):
        subprocess.run(["axfold", "stop", "--socket", path], capture_output=True)


def shell(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True)


def status(prefix=""):
    return json.loads(shell(f"{prefix}axfold status --json").stdout)


def has_ended(pid):
    path = Path(f"/proc/{pid}/stat")
    return not path.exists() or ") Z" in path.read_text()


@pytest.mark.parametrize("prefix", CONFINEMENTS.values(), ids=CONFINEMENTS)
def test_jobs_with_other_limits_neither_borrow_nor_kill(home, prefix):
    if "taskset" in prefix and len(os.sched_getaffinity(0)) == 1:
        pytest.skip("there is one CPU")
    confined, free = status(prefix), status()
    assert confined["pid"] != free["pid"]
    assert "other limits or GPUs" in free["reason"]
    assert shell(f"{prefix}axfold put x x.txt").returncode == 0
    assert "other limits or GPUs" in command_run("reduce", "sum", "@x", status=2)[1]
    command_run("stop")
    assert f"can name: {confined['socket']}" in command_run("stop")[1]
    assert shell(f"{prefix}axfold reduce sum @x").stdout == "3\n"

    free = status()
    assert "gone with the daemon: x" in shell(f"{prefix}axfold stop").stderr
    assert status()["pid"] == free["pid"]  # though the user's first socket is free now


def test_jobs_that_start_at_once_each_get_their_own(home):
    command = "CUDA_VISIBLE_DEVICES={} axfold status --json"
    jobs = [
        subprocess.Popen(command.format(n % 3), shell=True, stdout=subprocess.PIPE)
        for n in range(12)
    ]
    pids = [json.loads(job.communicate()[0])["pid"] for job in jobs]
    assert pids == pids[:3] * 4
    for number, pid in enumerate(pids[:3]):
        assert f"CUDA_VISIBLE_DEVICES={number}\0" in Path(f"/proc/{pid}/environ").read_text()


def test_a_suspended_job_holds_up_no_other(home):
    pid = status("nice ")["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        assert command_run("reduce", "sum", "x.txt") == ("3\n", "")
        assert f"stopped by a signal; `kill -CONT {pid}`" in shell("nice axfold status").stderr
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_daemon_that_was_started_by_hand_serves_every_job(home):
    with subprocess.Popen(["axfoldd"]) as daemon:
        wait_until((home / "axfold" / "axfold.sock").exists)
        wait_until(lambda: shell("axfold metrics").returncode == 0)
        assert status("nice ")["pid"] == status()["pid"] == daemon.pid
        daemon.terminate()


def test_names_keep_their_meaning_when_the_systems_daemon_appears(home):
    command_run("put", "x", "x.txt")
    assert status()["reason"] == "your own, since the system has none"
    with daemon_run(home) as system:
        output, errors = command_run("reduce", "sum", "@x")
        assert output == "3\n" and "in place of the system's" in errors
        program = [sys.executable, "-c", "import axfold; print(axfold.sum('@x'))"]
        done = subprocess.run(program, capture_output=True, text=True)
        assert done.stdout == "3.0\n" and "RuntimeWarning: your own daemon" in done.stderr
        command_run("rm", "x")
        [found] = command_json("status")
        assert (found["pid"], found["reason"]) == (system.pid, "the system's")


def python(program):
    done = subprocess.run([sys.executable, "-c", dedent(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_process_and_its_children_keep_to_one_daemon(home):
    python("""
        import concurrent.futures, multiprocessing, os, axfold, numpy
        axfold.put("x", numpy.ones(1 << 22))
        os.nice(1)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(axfold.sum, ["@x"] * 4) == [1 << 22] * 4
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert set(pool.map(axfold.sum, ["@x"] * 100)) == {1 << 22}
    """)
    assert len(list(home.glob("axfold/*.sock"))) == 1


def test_a_child_with_other_gpus_leaves_its_parents_daemon(home):
    output = python("""
        import os, axfold
        axfold.put("x", [1])
        if os.fork() == 0:
            os.environ["CUDA_VISIBLE_DEVICES"] = "7"
        else:
            os.wait()
        print(axfold.names())
    """)
    assert output == "[]\n['x']\n"


def test_a_suspended_daemons_names_are_not_given_up(home):
    command_run("put", "x", "x.txt")
    pid = status()["pid"]
    with daemon_run(home):
        os.kill(pid, signal.SIGSTOP)
        try:
            assert "stopped by a signal" in command_run("stop", status=2)[1]
        finally:
            os.kill(pid, signal.SIGCONT)


def test_a_stale_system_socket_is_no_rival(home):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stale:
        stale.bind(str(home / "socket"))
    command_run("put", "x", "x.txt")
    assert command_run("reduce", "sum", "@x") == ("3\n", "")


def test_a_lock_that_is_cleaned_away_is_taken_again(home):
    pid, lock = status()["pid"], home / "axfold" / "axfold.sock.lock"
    lock.unlink()
    wait_until(lambda: lock.exists() and lock.stat().st_size > 0)
    assert status("nice ")["pid"] != pid


def test_a_daemon_ends_when_its_folder_is_removed(home):
    command_run("put", "x", "x.txt")
    pid = status()["pid"]
    shutil.rmtree(home / "axfold")
    wait_until(lambda: has_ended(pid))


def serve(listener, answer):
    """Answers each client's greeting so, and hangs up."""
    while True:
        try:
            client, _ = listener.accept()
        except OSError:
            return
        with client:
            client.recv(999)
            if answer:
                client.send(answer)


@pytest.fixture
def system_answer(home):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(home / "socket"))
        listener.listen()
        yield lambda answer: threading.Thread(target=serve, args=(listener, answer)).start()
        listener.shutdown(socket.SHUT_RDWR)


def test_a_service_that_hangs_up_is_not_replaced(home, system_answer):
    system_answer(None)
    assert "ended the connection" in command_run("status", status=2)[1]
    assert not list(home.glob("axfold/*.sock"))


def test_an_older_daemon_is_pointed_out(system_answer):
    system_answer(b"\x08\x01\x3a\x09\x08\x01\x12\x050.1.0")  # Reply{id: 1, welcome{1, "0.1.0"}}
    assert "the daemon is older than this client" in command_run("status", status=2)[1]
