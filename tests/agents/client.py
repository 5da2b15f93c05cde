"""Drives `sbx mcp` with the official SDK, which checks each message and result against its schema."""

import sys
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

MODE, RISKY = sys.argv[1:]
SERVER = StdioServerParameters(command="sbx", args=["mcp"])


async def until(name):
    while not Path(name).exists():
        await anyio.sleep(0.02)


async def without_a_person():
    async with Client(SERVER, mode=MODE) as client:
        print(client.protocol_version)
        assert [tool.name for tool in (await client.list_tools()).tools] == ["run", "check"]

        result = await client.call_tool("run", {"command": "cat; echo '{\"a\": 1}'"})
        assert not result.is_error and result.structured_content["output"] == {"a": 1}, result
        result = await client.call_tool("check", {"command": RISKY})
        assert result.structured_content["decision"] == "ask", result
        result = await client.call_tool("run", {"command": RISKY})
        assert result.is_error and result.structured_content["outcome"] == "refused", result
        assert not Path("ran").exists()

        patient = "trap 'touch stopped; exit' TERM; touch started; sleep 100 & wait"
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "run", {"command": patient})
            await until("started")
            group.cancel_scope.cancel()
        await until("stopped")


async def with_a_person():
    answers = [
        ElicitResult(action="decline"),
        ElicitResult(action="accept", content={"approve": False}),
        ElicitResult(action="accept", content={"approve": True}),
    ]

    async def person(context, question):
        assert RISKY in question.message and "git-reset-hard" in question.message
        return answers.pop(0)

    async with Client(SERVER, mode=MODE, elicitation_callback=person) as client:
        for outcome in ["refused", "refused", "exited"]:
            result = await client.call_tool("run", {"command": RISKY})
            assert result.structured_content["outcome"] == outcome, result
        assert not answers and Path("ran").read_text() == "ran\n"


async def main():
    with anyio.fail_after(90):
        await without_a_person()
        await with_a_person()


anyio.run(main)
