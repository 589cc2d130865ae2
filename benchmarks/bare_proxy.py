"""The least that a proxy on aiohttp does: it reads and stores nothing. `proxying` has it as its floor."""

import argparse

import aiohttp
from aiohttp import web


async def application(upstream: str) -> web.Application:
    client = aiohttp.ClientSession()

    async def relay(request: web.Request) -> web.StreamResponse:
        async with client.post(upstream + request.path, data=await request.read()) as reply:
            response = web.StreamResponse(headers={"content-type": reply.content_type})
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
        return response

    app = web.Application()
    app.router.add_post("/chat/completions", relay)
    app.on_cleanup.append(lambda _: client.close())
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("upstream")
    parser.add_argument("--port", type=int)
    given = parser.parse_args()
    web.run_app(application(given.upstream), host="127.0.0.1", port=given.port, access_log=None)
