"""Model folders, fingerprints, devices and the shipped weights. Nothing else writes a model folder."""

import os

# These libraries report home unless told not to before they are imported, and only this package imports them.
# The Hub would also send the user's token along with the download of a public model.
for _switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
    os.environ[_switch] = os.environ.get(_switch) or "1"
