"""A peer: the usual Agent SDK pipeline, with one query a file and four at a time.

Arguments: the model and the system prompt. Standard input: a JSON list of prompts.
"""

import asyncio
import json
import sys

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query


async def main(model: str, system_prompt: str) -> None:
    slots = asyncio.Semaphore(4)
    options = ClaudeAgentOptions(
        model=model,
        system_prompt=system_prompt,
        permission_mode="dontAsk",
        allowed_tools=["Read", "Glob", "Grep"],
        setting_sources=[],
    )

    async def review(prompt: str) -> None:
        async with slots:
            async for message in query(prompt=prompt, options=options):
                if isinstance(message, ResultMessage) and message.is_error:
                    raise RuntimeError(message.result)

    await asyncio.gather(*(review(prompt) for prompt in json.load(sys.stdin)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
