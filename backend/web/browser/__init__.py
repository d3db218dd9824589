"""The JavaScript client. This folder is also its npm package."""
