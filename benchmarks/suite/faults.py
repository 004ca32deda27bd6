"""Camera faults that training never sees. Each acts on a picture at its own size, with a strength from 0 to 1."""

import cv2
import numpy as np

from cascade_cp_ros.perception.images import RawImage, decode


def _distance(rng, picture, reach):
    """From a random point near the middle, in picture widths."""
    height, width, _ = picture.shape
    y, x = np.ogrid[:height, :width]
    across, down = rng.uniform(-reach, reach, 2)
    return np.hypot((x - width / 2) / width - across, (y - height / 2) / width - down)[..., None]


def finger(rng, picture, strength):
    distance = _distance(rng, picture, 0.15)
    skin = np.array([120, 35, 25]) * rng.uniform(0.4, 1.3) * (0.4 + distance)
    covered = ((0.6 * strength - distance) / 0.08 + 0.5).clip(0, 1)
    return picture + covered * (skin - picture)


def cloth(rng, picture, strength):
    height, width, _ = picture.shape
    y, x = np.ogrid[:height, :width]
    pitch = rng.uniform(40, 90) / width
    weave = rng.uniform(30, 110) * (1 + 0.15 * np.sin(pitch * x) * np.sin(pitch * y))[..., None]
    return picture + strength * (weave + 0.1 * cv2.blur(picture, (width // 6, width // 6)) - picture)


def night(rng, picture, strength):
    """Few photons, and the camera's tone curve."""
    photons = 3000 * (picture / 255) ** 2.2 * rng.uniform(0.002, 0.01) ** strength
    return 255 * (rng.poisson(photons) / 3000) ** (1 / 2.2)


def sun(rng, picture, strength):
    return picture + strength * rng.uniform(280, 400) * np.exp(-((_distance(rng, picture, 0.2) / 0.55) ** 2))


def fog(rng, picture, strength):
    return picture + strength * rng.uniform(0.88, 0.94) * (rng.uniform(190, 235) - picture)


def _smeared(picture, draw):
    radius = picture.shape[1] // 8
    kernel = draw(np.zeros((2 * radius + 1,) * 2, np.float32), radius)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def defocus(rng, picture, strength):
    size = round(strength * rng.uniform(0.03, 0.06) * picture.shape[1])
    return _smeared(picture, lambda kernel, centre: cv2.circle(kernel, (centre, centre), size, 1, -1))


def shake(rng, picture, strength):
    angle = rng.uniform(0, np.pi)
    reach = (strength * rng.uniform(0.07, 0.12) * picture.shape[1] * np.array([np.cos(angle), np.sin(angle)])).round()
    return _smeared(
        picture, lambda kernel, centre: cv2.line(kernel, *[(centre + way * reach).astype(int) for way in (-1, 1)], 1)
    )


def speckle(rng, picture, strength):
    hit = rng.random((*picture.shape[:2], 1)) < strength * rng.uniform(0.1, 0.3)
    return np.where(hit, 255 * rng.integers(2, size=hit.shape), picture)


def banding(rng, picture, strength):
    return picture + strength * rng.uniform(40, 80) * rng.normal(size=(len(picture), 1, 1))


def frost(rng, picture, strength):
    """Each pixel comes from a random place nearby."""
    height, width, _ = picture.shape
    places = np.mgrid[:height, :width][::-1] + strength * rng.uniform(0.03, 0.06) * width * rng.normal(
        size=(2, height, width)
    )
    return cv2.remap(picture, *places.astype(np.float32), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def smudge(rng, picture, strength):
    """Grease over most of the lens."""
    greasy = ((0.55 * strength - _distance(rng, picture, 0.1)) / 0.1 + 0.5).clip(0, 1)
    return picture + greasy * (0.8 * cv2.blur(picture, (picture.shape[1] // 7,) * 2) + 40 - picture)


FAULTS = {
    fault.__name__: fault for fault in (finger, cloth, night, sun, fog, defocus, shake, speckle, banding, frost, smudge)
}


def spoil(rng, image, fault, strength=1.0):
    picture = FAULTS[fault](rng, decode(image).astype(np.float32), strength)
    return RawImage.from_pixels((picture + rng.normal(0, 1, picture.shape)).clip(0, 255).astype(np.uint8))
