"""Serves the WSGI app so that no client can stall it.

An event loop does all the waiting for clients, and a thread sees a request only once it is whole.
httptools parses the HTTP. Uvicorn and Granian are not used because neither can drop a client that
stops reading, or bound the memory that all clients hold together.
"""
