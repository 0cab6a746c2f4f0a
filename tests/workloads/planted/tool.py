"""A command that needs next to nothing of what it imports."""

import json

import fastapi.encoders  # cause

print(json.dumps(fastapi.encoders.jsonable_encoder({"version": 1})))
