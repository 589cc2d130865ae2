"""The manual's pages that are made from the code. `make reference` writes them."""

from tools.reference import codes, http_api, python_api, typescript_api
from tools.reference.codes import commands

__all__ = ["PAGES", "commands"]

PAGES = {
    "reference.md": codes.page,
    "api/python.md": python_api.page,
    "api/typescript.md": typescript_api.page,
    "api/server.md": http_api.servers_page,
    "api/gateway.md": http_api.gateways_page,
}
