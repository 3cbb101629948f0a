"""Who may use the app.

Programs show the token, which is new at each start. A browser trades it for two lasting keys, so that an open
page can still save its recordings after a restart. There are two because a browser sends a cookie to every
port of this computer: the cookie opens only the pages, which hold no patients' data, and the key to the data
stays in the page's own storage.
"""

import hmac
import secrets
import time

TICKET_S = 120


class Access:
    def __init__(self, secret: str):
        self._secret = secret.encode()
        self._used_tickets: set[str] = set()
        self.token = secrets.token_hex(24)
        self.data_key = self._sign("data")
        self.cookie = self._sign("pages")
        self.folder_id = self._sign("folder")[:12]  # keeps two folders' data apart in one browser
        self.cookie_name = f"stethos-{self.folder_id}"

    def opens_data(self, key: str) -> bool:
        return _same(key, self.token) or _same(key, self.data_key)

    def opens_pages(self, cookie: str) -> bool:
        return _same(cookie, self.cookie)

    def new_ticket(self) -> str:
        """A pass for one request, where a token could be seen: on a command line, or among downloads."""
        stub = f"{int(time.time()) + TICKET_S}-{secrets.token_hex(8)}"
        return f"{stub}.{self._sign(stub)}"

    def use_ticket(self, ticket: str) -> bool:
        stub, _, signature = ticket.partition(".")
        if not _same(signature, self._sign(stub)) or stub in self._used_tickets:
            return False
        self._used_tickets.add(stub)
        expiry, _, _ = stub.partition("-")
        return expiry.isdecimal() and time.time() < int(expiry)

    def _sign(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(), "sha256").hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
