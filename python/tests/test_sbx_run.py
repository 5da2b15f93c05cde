"""tests/agents/python.rs runs these, with a scratch home, sbx on PATH and a PostgreSQL server."""

import asyncio
import dataclasses
import json
import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import sbx_run
from sbx_run import aio

DATABASE = os.environ["TEST_DATABASE"]
# It stops in the middle of a character, until the caller has heard the start.
STREAMS = r"""
    printf 'a\303'; for _ in $(seq 600); do test -e heard && break; sleep 0.1; done
    test -e heard && printf '\251' && cat && printf 'oops\303' >&2
"""


def sbx(*words: str) -> str:
    return subprocess.run(["sbx", *words], capture_output=True, text=True, check=False).stdout


class InProject(unittest.IsolatedAsyncioTestCase):
    def setUp(self) -> None:
        self.work = Path(tempfile.mkdtemp(dir=Path.home()))
        os.chdir(self.work)
        # It asks for approval, and only adds its stdin to a file.
        Path("git").write_text("#!/bin/sh\ncat >> ran\n")
        Path("git").chmod(0o755)
        self.risky = [str(self.work / "git"), "reset", "--hard"]


class Blocking(InProject):
    def test_every_ending_is_a_result(self) -> None:
        result = sbx_run.run("echo '{\"a\": 1}'; echo oops >&2; exit 3")
        self.assertEqual((result.success, result.exit_code), (False, 3))
        self.assertEqual((result.output, result.stderr), ({"a": 1}, "oops\n"))
        self.assertEqual(sbx_run.run(["sleep", "60"], timeout=0.1).outcome, "timeout")
        self.assertEqual(sbx_run.run("kill -TERM $$").signal, signal.SIGTERM)
        self.assertEqual(sbx_run.run(["no-such-program"]).exit_code, 127)
        self.assertEqual(sbx_run.run(["true"], profile="no-such").outcome, "error")

    def test_arguments_and_input_arrive_as_they_are(self) -> None:
        result = sbx_run.run(["printf", "[%s]", "a b", "", "--net", Path("$x")])
        self.assertEqual(result.stdout, "[a b][][--net][$x]")
        self.assertEqual(sbx_run.run("wc -c", input="é" * 200_000).stdout, "400000\n")
        self.assertEqual(sbx_run.run("cat; echo $A", env={"A": "b=c"}).stdout, "b=c\n")
        Path("-sub").mkdir()
        self.assertEqual(sbx_run.run("pwd", cwd="-sub").stdout, f"{self.work}/-sub\n")
        with tempfile.TemporaryFile() as file:
            sbx_run.run(f"echo kept >&{file.fileno()}", keep_fd=[file.fileno()])
            self.assertEqual(os.pread(file.fileno(), 9, 0), b"kept\n")

    def test_the_sandbox_holds_until_a_path_is_granted(self) -> None:
        note = Path.home() / "note"
        note.write_text("private")
        self.assertEqual(sbx_run.run(["cat", note], read=[note]).stdout, "private")
        denied = sbx_run.run(["cat", note], explain=True)
        self.assertEqual([it.allow for it in denied.denials or ()], [["--read", str(note)]])
        Path(".venv").mkdir()
        self.assertTrue(sbx_run.run("touch .venv/a").success)
        self.assertFalse(sbx_run.run("touch .venv/b", read=self.work / ".venv").success)

    def test_a_result_has_the_fields_of_the_json(self) -> None:
        text = "touch .envrc ~/made; cat /var/log/wtmp"
        printed = json.loads(sbx("run", "--json", "--stage", "-c", text))
        result = sbx_run.run(text, stage=True)
        ours = dataclasses.asdict(result)
        self.assertEqual(ours.keys(), printed.keys())
        for name in ["staged", "leftovers", "verdict"]:
            self.assertEqual(ours[name].keys(), printed[name].keys())
        self.assertEqual(result.runs_later[0].path, ".envrc")
        self.assertFalse(Path(".envrc").exists())

    def test_a_run_with_a_checkpoint_can_be_rewound(self) -> None:
        for checkpoint in (True, 300, "5m"):
            Path("draft").write_text("mine")
            result = sbx_run.run("rm draft", checkpoint=checkpoint)
            rewound = json.loads(sbx("rewind", "--json", "--to", str(result.checkpoint)))
            sbx_run.apply(rewound["staged"]["id"])
            self.assertEqual(Path("draft").read_text(), "mine")

    def test_the_options_are_those_of_the_program(self) -> None:
        for command, options in [("run", sbx_run.Options), ("sql", sbx_run.SqlOptions)]:
            flags = re.findall(r"^ +(?:-\w, )?--([a-z-]+)", sbx(command, "--help"), re.MULTILINE)
            theirs = {flag.replace("-", "_") for flag in flags}
            theirs -= {"json", "stream", "dry_run", "tty", "param", "color", "help"}
            self.assertEqual(theirs, options.__optional_keys__ - {"cwd"})

    def test_a_mistake_in_the_call_is_an_exception(self) -> None:
        with self.assertRaisesRegex(TypeError, "dry_run"):
            sbx_run.run("true", dry_run=True)
        with self.assertRaisesRegex(sbx_run.Error, "no-such"):
            sbx_run.check("true", profile="no-such")
        with self.assertRaisesRegex(sbx_run.Error, "--timeout"):
            sbx_run.check("true", timeout="soon")
        with self.assertRaises(TypeError):
            sbx_run.sql("SELECT $1", [None])

    def test_check_gives_a_verdict(self) -> None:
        verdict = sbx_run.check(self.risky)
        self.assertEqual((verdict.decision, verdict.findings[0].rule), ("ask", "git-reset-hard"))
        self.assertEqual(sbx_run.check("ls").tier, "SAFE")
        self.assertEqual(sbx_run.check(sql="-- all\nDROP TABLE t").decision, "block")

    def test_only_a_yes_runs_what_asks(self) -> None:
        self.assertEqual(sbx_run.run(self.risky).outcome, "refused")
        self.assertEqual(sbx_run.run(self.risky, on_ask=lambda _: False).outcome, "refused")
        with self.assertRaises(TypeError):
            sbx_run.run(self.risky, on_ask=lambda _: "no")
        self.assertFalse(Path("ran").exists())
        result = sbx_run.run(self.risky, input="once", on_ask=lambda it: it.tier == "HIGH")
        self.assertEqual((result.success, Path("ran").read_text()), (True, "once"))
        self.assertTrue(sbx_run.run("true", on_ask=self.fail).success)

    def test_a_yes_does_not_cover_a_script_that_changed_meanwhile(self) -> None:
        job = Path("job.sh")
        job.write_text(" ".join(self.risky))

        def change_and_agree(_: sbx_run.Verdict) -> bool:
            job.write_text(job.read_text() + " HEAD")
            return True

        self.assertEqual(sbx_run.run("sh job.sh", on_ask=change_and_agree).outcome, "refused")
        self.assertTrue(sbx_run.run("sh job.sh", on_ask=lambda _: True).success)

    def test_an_interrupt_ends_the_command(self) -> None:
        def interrupt(*_: object) -> None:
            if Path("started").exists():
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise EOFError

        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        self.addCleanup(signal.setitimer, signal.ITIMER_REAL, 0)
        with self.assertRaises(EOFError):
            sbx_run.run("touch started; exec sleep 60", task="interrupted")
        record = json.loads(sbx("audit", "tail", "--json", "--task", "interrupted"))
        self.assertEqual(record["outcome"], "signaled")

    def test_a_named_sandbox_lasts_for_its_block(self) -> None:
        with self.assertRaises(ZeroDivisionError), sbx_run.Sandbox(stage=True) as box:
            box.run("echo shared > /tmp/state; touch made; sleep 60 &")
            os.chdir(Path.home())
            self.assertEqual(box.run("cat /tmp/state", timeout=30).stdout, "shared\n")
            self.assertEqual(box.check("ls").decision, "allow")
            self.assertIn(box.name, sbx("ps"))
            with self.assertRaisesRegex(TypeError, "read"):
                box.run("true", read="/")
            raise ZeroDivisionError
        self.assertNotIn(box.name, sbx("ps"))
        self.assertIn("staged 1 change", box.notices[0])

    def test_each_command_of_a_sandbox_has_its_own_folder(self) -> None:
        Path("sub").mkdir()
        with sbx_run.Sandbox() as box:
            # The first command starts the sandbox, whose workspace is still the whole folder.
            first = box.run("pwd; echo shared > /tmp/state; touch ../made", cwd="sub")
            self.assertEqual((first.stdout, Path("made").exists()), (f"{self.work}/sub\n", True))
            os.chdir(Path.home())
            self.assertEqual(box.run("pwd; cat /tmp/state").stdout, f"{self.work}\nshared\n")
            (self.work / "sub/job.sh").write_text(" ".join(self.risky))
            self.assertEqual(box.check("sh job.sh", cwd="sub").decision, "ask")
            self.assertIn("outside", box.run("true", cwd="..").error or "")

    def test_output_comes_while_the_command_runs(self) -> None:
        heard = {"stdout": "", "stderr": ""}

        def hear(stream: sbx_run.Stream, text: str) -> None:
            heard[stream] += text
            Path("heard").touch()

        result = sbx_run.run(STREAMS, input="x" * 300_000, on_output=hear, timeout=60)
        self.assertEqual(heard, {"stdout": "aé" + "x" * 300_000, "stderr": "oops\ufffd"})
        self.assertEqual((result.stdout, result.stderr), (heard["stdout"], heard["stderr"]))

    def test_a_callback_that_fails_ends_the_command(self) -> None:
        with self.assertRaises(ZeroDivisionError):
            text = "head -c 1000000 /dev/zero; exec sleep 60"
            sbx_run.run(text, on_output=lambda *_: 1 / 0, task="failed")
        record = json.loads(sbx("audit", "tail", "--json", "--task", "failed"))
        self.assertEqual(record["outcome"], "signaled")

    def test_a_stage_is_read_applied_and_undone(self) -> None:
        staged = sbx_run.run(r"printf '\377\n' > a; touch b; mkdir empty", stage=True).staged
        assert staged
        self.assertEqual([it.changes for it in sbx_run.stages()], [staged])
        os.chdir(Path.home())
        diff = sbx_run.diff(staged)
        self.assertIn(b"+\xff\n", diff.patch)
        self.assertIn("empty", diff.notices[0])
        self.assertIn("2 still staged", sbx_run.apply(staged, "a", cwd=self.work)[0])
        self.assertEqual((self.work / "a").read_bytes(), b"\xff\n")
        sbx_run.undo(staged.id)
        self.assertFalse((self.work / "a").exists())
        (self.work / "b").write_text("mine")
        with self.assertRaisesRegex(sbx_run.Error, "edited since"):
            sbx_run.apply(staged)
        with self.assertRaises(ValueError):
            sbx_run.apply("a")
        sbx_run.discard(staged)
        self.assertEqual(sbx_run.stages(self.work), [])

    def test_sql(self) -> None:
        def ask(text: str | None, *params: str | int, **more: object) -> sbx_run.SqlResult:
            return sbx_run.sql(text, params, database=DATABASE, **more)

        self.assertTrue(ask("CREATE TABLE t (id int, note text)").success)
        self.assertEqual(ask("INSERT INTO t VALUES ($1, $2)", 7, "--a\n'").row_count, 1)
        self.assertEqual(ask("COPY t FROM STDIN", input="8\tb\n").row_count, 1)
        self.assertEqual(ask("-- all\nSELECT * FROM t").rows, [[7, "--a\n'"], [8, "b"]])
        self.assertEqual(ask("SELECT 1/0").sqlstate, "22012")
        self.assertEqual(ask("SELECT 1; SELECT 2").outcome, "refused")
        both = ask("SELECT 1; SELECT 2", on_ask=lambda _: True)
        self.assertEqual((both.earlier[0].rows, both.rows), ([[1]], [[2]]))
        Path("a.sql").write_text("UPDATE t SET note = '' WHERE id > 0;")
        self.assertFalse(ask(None, file="a.sql", max_rows=1).success)
        self.assertEqual(ask(None, file="a.sql", max_rows=2).row_count, 2)


class Asynchronous(InProject):
    async def test_commands_run_at_once_in_one_sandbox(self) -> None:
        async with aio.Sandbox(timeout=60) as box:
            await box.run("mkfifo /tmp/pipe")
            heard, _ = await asyncio.gather(box.run("cat /tmp/pipe"), box.run("echo a >/tmp/pipe"))
            self.assertEqual(heard.stdout, "a\n")
            self.assertEqual((await box.check(self.risky)).decision, "ask")
        self.assertNotIn(box.name, sbx("ps"))

    async def test_the_callback_may_be_a_coroutine(self) -> None:
        result = await aio.run(self.risky, on_ask=lambda _: asyncio.sleep(0, False))
        self.assertEqual(result.outcome, "refused")
        await aio.run(self.risky, input=b"once", on_ask=lambda _: asyncio.sleep(0, True))
        self.assertEqual(Path("ran").read_text(), "once")
        rows = await aio.sql("SELECT 1; SELECT 2", database=DATABASE, on_ask=lambda _: True)
        self.assertEqual(rows.rows, [[2]])

    async def test_cancelling_ends_the_command_and_keeps_its_stage(self) -> None:
        signs = Path(tempfile.mkdtemp(dir=Path.home()))
        text = f"touch made {signs}/started; exec sleep 60"
        task = asyncio.create_task(aio.run(text, stage=True, write=signs))
        while not (task.done() or (signs / "started").exists()):
            await asyncio.sleep(0.01)
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        self.assertEqual(json.loads(sbx("changes", "list", "--json"))["changes"]["added"], 1)

    async def test_a_sandbox_streams_from_a_folder_and_stages(self) -> None:
        Path("sub").mkdir()
        heard = {"stdout": "", "stderr": ""}

        async def hear(stream: sbx_run.Stream, text: str) -> None:
            heard[stream] += text
            await box.run("touch sub/heard")

        async with aio.Sandbox(stage=True, timeout=60) as box:
            result = await box.run(STREAMS, input="x" * 300_000, cwd="sub", on_output=hear)
        self.assertEqual(heard, {"stdout": "aé" + "x" * 300_000, "stderr": "oops\ufffd"})
        self.assertEqual(result.stdout, heard["stdout"])
        [stage] = await aio.stages()
        self.assertIn(b"b/sub/heard", (await aio.diff(stage)).patch)
        await aio.apply(stage)
        self.assertTrue(Path("sub/heard").exists())
        await aio.undo(stage)
        await aio.discard(stage)
        self.assertEqual((await aio.stages(), Path("sub/heard").exists()), ([], False))

    async def test_cancelling_ends_a_command_that_streams(self) -> None:
        started = asyncio.Event()

        async def stall(*_: str) -> None:
            started.set()
            await asyncio.sleep(60)

        text = "head -c 1000000 /dev/zero; exec sleep 60"
        task = asyncio.create_task(aio.run(text, on_output=stall, task="stalled"))
        await asyncio.wait_for(started.wait(), 60)
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        record = json.loads(sbx("audit", "tail", "--json", "--task", "stalled"))
        self.assertEqual(record["outcome"], "signaled")
