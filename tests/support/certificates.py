"""A self-signed certificate for servers that tests start on loopback."""

import ssl
import subprocess

from tests.support.programs import find_program

_CERTIFY = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"


def certify(folder, name="IP:127.0.0.1"):
    """A server's TLS context, and the file that a client must trust."""
    folder.mkdir(exist_ok=True)
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    options = ["-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate]
    command = [find_program("openssl"), *_CERTIFY.split(), *options]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate
