import sys

from langchain.agents import create_agent
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import OpenAIEmbeddings

NOTES = ["Zebras graze by the lake.", "Owls hunt at night.", "Mink swim in the pond."]

# To check the length of a text, it would download tiktoken's files.
embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)
store = InMemoryVectorStore.from_texts(NOTES, embeddings)


def search(query: str) -> str:
    """Search the notes."""
    return store.similarity_search(query, k=1)[0].page_content


graph = create_agent("openai:gpt-4o-mini", [search], system_prompt="Answer from the notes.")
print(graph.invoke({"messages": [("user", sys.stdin.read())]})["messages"][-1].text)
