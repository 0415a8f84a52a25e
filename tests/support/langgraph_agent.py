"""A shop's support agent in LangGraph, with OpenInference's stock instrumentation. It is a program.

`python -m tests.support.langgraph_agent` reads a list of visits as JSON, holds each as a conversation, and
sends the spans where the `OTEL_` variables say. Only their times are changed, to put each visit in the past.
"""

import json
import sys

from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


class BackdatingProcessor(BatchSpanProcessor):
    seconds_ago = 0

    def on_end(self, span):
        shift_ns = int(self.seconds_ago * 10**9)
        kept = ["name", "context", "parent", "resource", "attributes", "events", "kind", "status"]
        backdated = ReadableSpan(
            **{name: getattr(span, name) for name in kept},
            instrumentation_scope=span.instrumentation_scope,
            start_time=span.start_time - shift_ns,
            end_time=span.end_time - shift_ns,
        )
        super().on_end(backdated)


@tool
def look_up_order(order: str) -> str:
    """Finds an order."""
    return f"Order {order} was shipped."


def build_agent():
    # The address and the key come from `OPENAI_BASE_URL` and `OPENAI_API_KEY`.
    model = ChatOpenAI(model="gpt-a", streaming=True, stream_usage=True, use_responses_api=False)
    model_with_tools = model.bind_tools([look_up_order])

    def answer(state, config):
        prompt = SystemMessage(config["configurable"]["prompt"])
        return {"messages": [model_with_tools.invoke([prompt, *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("answer", answer)
    graph.add_node("tools", ToolNode([look_up_order]))
    graph.add_edge(START, "answer")
    graph.add_conditional_edges("answer", tools_condition)
    graph.add_edge("tools", "answer")
    return graph.compile()


def main():
    processor = BackdatingProcessor(OTLPSpanExporter())
    provider = TracerProvider()
    provider.add_span_processor(processor)
    LangChainInstrumentor().instrument(tracer_provider=provider)
    agent = build_agent()
    for visit in json.load(sys.stdin):
        processor.seconds_ago = visit["seconds_ago"]
        prompt = visit["prompt"]
        config = {
            "configurable": {"thread_id": visit["id"], "prompt": prompt["text"]},
            "metadata": {"prompt_name": prompt["name"], "prompt_version": prompt["version"]},
        }
        agent.invoke({"messages": [("user", visit["question"])]}, config)
    provider.shutdown()


if __name__ == "__main__":
    main()
