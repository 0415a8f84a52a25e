import asyncio
import tracemalloc

from evalplatform.core.api.exports import download
from evalplatform.core.tables.writing import Table


def test_an_export_is_never_whole_in_memory_on_its_way_to_an_asgi_server():
    async def count_bytes(response):
        size = 0
        async for block in response:
            size += len(block)
        return size

    rows = (["长" * 10_000] for _number in range(1000))
    tracemalloc.start()
    try:
        response = download(Table(["text"], rows), "long", "csv")
        size = asyncio.run(count_bytes(response))
        _current, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    response.file_to_stream.close()
    assert size == int(response["Content-Length"]) > 30_000_000
    assert peak < 5_000_000
