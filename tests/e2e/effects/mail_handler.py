"""An aiosmtpd handler that prints each login and message as a line of JSON, parsed by Python's own mail library.

The file `password` holds the password that it demands, if any. It refuses unknown@ for good, and greylisted@ and
limited@ once.
"""

import base64
import email
import email.policy
import json
from pathlib import Path


def report(**fields):
    print(json.dumps(fields), flush=True)


class Handler:
    greylisted = False
    limited = False

    async def handle_AUTH(self, server, session, envelope, args):
        _, user, password = base64.b64decode(args[1]).decode().split("\0")
        session.authenticated = password == Path("password").read_text()
        report(login=user, accepted=session.authenticated)
        return "235 2.7.0 Welcome" if session.authenticated else "535 5.7.8 Bad credentials"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if Path("password").read_text() and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address.startswith("unknown@"):
            return f"550 5.1.1 <{address}>: no such user"
        if address.startswith("greylisted@") and not self.greylisted:
            self.greylisted = True
            return "451 4.7.1 Try again later"
        if address.startswith("limited@") and not self.limited:
            self.limited = True
            return "550 You have reached your daily email sending quota."
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        report(
            recipients=envelope.rcpt_tos,
            encrypted=server.transport.get_extra_info("ssl_object") is not None,
            headers={name.lower(): str(value) for name, value in message.items()},
            text=message.get_body(["plain"]).get_content(),
            html=message.get_body(["html", "plain"]).get_content(),
        )
        return "250 Queued"
