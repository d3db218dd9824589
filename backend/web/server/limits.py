"""What clients may hold, and for how long. docs/deployment.md lists these."""

HEAD_SECONDS = 15
BODY_SECONDS = 15  # that a body may fall behind the rate below
BODY_BYTES_A_SECOND = 4 * 2**10
SEND_SECONDS = 60  # that a client may read nothing of its answer
IDLE_SECONDS = 75  # balancers reuse a connection for 60
SHUTDOWN_SECONDS = 20

CONNECTIONS = 10_000
HEAD_BYTES = 64 * 2**10
HEADERS = 100
PIPELINED = 32

FREE_HEAD_BYTES = 8 * 2**10  # so small that the limit on connections bounds them
FREE_BODY_BYTES = 4 * 2**10  # likewise
HEADS_BYTES = 32 * 2**20
UNCHECKED_BODY_BYTES = 64 * 2**10  # read before the key and the route's limit are checked
UPLOAD_BYTES = 2**20
TRAFFIC_BODIES_BYTES = 64 * 2**20
OTHER_BODIES_BYTES = 192 * 2**20
UNSENT_BYTES = 64 * 2**20
PIECE_BYTES = 128 * 2**10  # of a streamed answer
