from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.reencoding import encode_again


def of_another_encoder(map_file, model, path):
    """The same route, as the full-precision encoder would have taught it."""
    encode_again(KeyframeMap.open(map_file), Deployment(model, model.reference(), "exact"), print).save(
        path, overwrite=False
    )
    return path
