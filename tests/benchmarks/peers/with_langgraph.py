"""LangGraph's tool loop, with a thread for each task and checkpoints in SQLite."""

import asyncio

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from workload import SYSTEM, URL, work_through, write_file

model = ChatOpenAI(model="loopback", base_url=URL).bind_tools([write_file])


async def think(state: MessagesState) -> dict:
    return {"messages": [await model.ainvoke(state["messages"])]}


async def main() -> None:
    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([write_file]))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    async with AsyncSqliteSaver.from_conn_string("checkpoints.sqlite") as checkpoints:
        agent = graph.compile(checkpointer=checkpoints)
        await work_through(
            lambda task: agent.ainvoke(
                {"messages": [("system", SYSTEM), ("user", task["goal"])]}, {"configurable": {"thread_id": task["id"]}}
            )
        )


asyncio.run(main())
