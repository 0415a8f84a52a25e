"""Plays the shop's app: it runs the scripted agent with its tools, and records spans as it goes."""

import json
import secrets
from datetime import datetime
from typing import Any

from evalplatform.chat.messages import ASSISTANT, SYSTEM, TOOL, USER, Message, ToolCall
from evalplatform.chat.openai_form import to_openai
from evalplatform.chat.requests import ChatRequest
from evalplatform.demo import agent, story
from evalplatform.gateway.protocol.token_estimates import estimate_tokens
from prompts.models import Version
from trajectories.deployments import PRODUCTION
from trajectories.parsing.steps import Span

RESULTS: dict[str, dict[str, Any]] = {
    story.LOOK_UP: {"order": story.ORDER, "status": "delivered", "days_ago": 3, "total": "39.00"},
    story.REFUND: {"order": story.ORDER, "refunded": True},
}
FAILURES: dict[str, dict[str, Any]] = {
    story.LOOK_UP: {"error": "order_database_unavailable", "order": story.ORDER},
    story.REFUND: {"error": "payment_gateway_timeout", "order": story.ORDER, "refunded": False},
}
CONVERSATION_PREFIX = "demo-"

# The app's prices and speeds are made up. A script costs nothing and takes no time.
USD_PER_INPUT_TOKEN = 15e-6
USD_PER_OUTPUT_TOKEN = 75e-6
MS_PER_INPUT_TOKEN = 1
MS_PER_OUTPUT_TOKEN = 20
TOOL_MS = 150


class ShopConversation:
    def __init__(
        self,
        name: str,
        version: Version,
        began: datetime,
        *,
        environment: str = PRODUCTION,
        failing_tool: str = "",
        wait_ms: int = 400,
    ) -> None:
        """Each model call takes `wait_ms` more than its tokens do."""
        self.trace_id = secrets.token_hex(16)
        self.spans: list[Span] = []
        # With a part of the trace's id, no real conversation can be joined to this one.
        self._id = f"{CONVERSATION_PREFIX}{name}-{self.trace_id[:6]}"
        self._messages = [Message(SYSTEM, version.text)]
        self._version = version.number
        self._now_ns = int(began.timestamp()) * 10**9
        self._resource = {"service.name": story.APP, "deployment.environment.name": environment}
        self._failing_tool = failing_tool
        self._wait_ms = wait_ms

    def ask(self, question: str) -> str:
        self._messages.append(Message(USER, question))
        while True:
            reply = self._call_model()
            self._messages.append(reply)
            if not reply.calls:
                return reply.text
            for call in reply.calls:
                self._messages.append(Message(TOOL, self._call_tool(call), call_id=call.id))

    def _call_model(self) -> Message:
        tools = story.tools()
        said = agent.SCRIPTS[agent.BRIEF](ChatRequest(self._messages, {"tools": tools}))
        if isinstance(said, ToolCall):
            call = ToolCall(id=f"call_{len(self._messages)}", name=said.name, arguments=said.arguments)
            reply = Message(ASSISTANT, calls=(call,))
            output_tokens = estimate_tokens(call.name, call.arguments)
        else:
            reply = Message(ASSISTANT, said)
            output_tokens = estimate_tokens(said)
        input_tokens = estimate_tokens(*[message.text for message in self._messages])
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": agent.BRIEF,
            "gen_ai.input.messages": json.dumps(to_openai(self._messages)),
            "gen_ai.output.messages": json.dumps(to_openai([reply])),
            "gen_ai.tool.definitions": json.dumps(tools),
            "gen_ai.usage.input_tokens": input_tokens,
            "gen_ai.usage.output_tokens": output_tokens,
            "gen_ai.usage.cost": input_tokens * USD_PER_INPUT_TOKEN + output_tokens * USD_PER_OUTPUT_TOKEN,
            "evalplatform.prompt.name": story.PROMPT,
            "evalplatform.prompt.version": self._version,
        }
        duration_ms = self._wait_ms + input_tokens * MS_PER_INPUT_TOKEN + output_tokens * MS_PER_OUTPUT_TOKEN
        self._record(f"chat {agent.BRIEF}", duration_ms, attributes)
        return reply

    def _call_tool(self, call: ToolCall) -> str:
        result = FAILURES[call.name] if call.name == self._failing_tool else RESULTS[call.name]
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.call.arguments": call.arguments,
            "gen_ai.tool.call.result": json.dumps(result),
        }
        self._record(f"execute_tool {call.name}", TOOL_MS, attributes, error=result.get("error", ""))
        return json.dumps(result)

    def _record(self, name: str, duration_ms: int, attributes: dict[str, Any], error: str = "") -> None:
        span = Span(
            trace_id=self.trace_id,
            span_id=secrets.token_hex(8),
            name=name,
            start_ns=self._now_ns,
            end_ns=self._now_ns + duration_ms * 10**6,
            failed=bool(error),
            status_message=error,
            attributes={**attributes, "session.id": self._id, "gen_ai.agent.name": story.PROMPT},
            resource=self._resource,
        )
        self.spans.append(span)
        self._now_ns = span.end_ns
