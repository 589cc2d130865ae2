"""A host's application with Lasthop mounted, as `polling` serves it in a process of its own."""

import threading
import time

from fastapi import FastAPI

import lasthop
import lasthop.web

lasthop.init()
app = FastAPI()


@app.get("/empty")
async def empty():
    return {}


app.mount("/lasthop", lasthop.web.create_app())


@app.get("/usage")
async def usage():
    return {"cpu_s": time.process_time(), "threads": threading.active_count()}
