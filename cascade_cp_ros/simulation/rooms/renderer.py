"""Ray-casts a laid-out room with Embree, for colour and exact depth."""

from typing import Any

import cv2
import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from numpy.random import Generator
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.simulation.rooms.layout import Layout
from cascade_cp_ros.simulation.rooms.lighting import LAMPS, Lighting
from cascade_cp_ros.simulation.rooms.textures import TILE

_BLURS = (1, 3, 6, 14)
_COARSE = 4
"""Light varies slowly, so it is traced at every fourth pixel."""


class Renderer:
    def __init__(self, layout: Layout, rng: Generator) -> None:
        mesh = layout.mesh
        triangles = np.concatenate(mesh.triangles).astype(np.float32)
        self.rearrange(triangles)

        edges = triangles[:, 1:] - triangles[:, :1]
        normals = np.cross(edges[:, 0], edges[:, 1])
        area = np.linalg.norm(normals, axis=1) + 1e-12
        uv = np.concatenate(mesh.uv).astype(np.float32) * TILE
        uv[:, 1:] -= uv[:, :1]
        self._normals = normals / area[:, None]
        self._uv = np.ascontiguousarray(uv.reshape(-1, 6).T)
        self._texels_a_metre = np.sqrt(np.abs(np.linalg.det(uv[:, 1:])) / area)
        self._surfaces = np.concatenate(mesh.surfaces)
        self._glowing = np.isin(self._surfaces, list(mesh.glowing))
        self._gloss = rng.choice(np.array([0, 0, 0.15, 0.5], np.float32), len(mesh.textures))[self._surfaces]
        # One row of tiles for each level of blur: distant surfaces would shimmer otherwise.
        sheet = cv2.convertScaleAbs(np.hstack(mesh.textures).clip(0, 1), alpha=255)
        self._atlas = np.vstack([cv2.blur(sheet, (blur, blur)) for blur in _BLURS])
        self.lighting = Lighting.even(rng, layout)
        self.surface_count = len(mesh.textures)

    def rearrange(self, triangles: NDArray[Any]) -> None:
        """Put the layout's triangles in new places. They must not have turned."""
        self._scene = EmbreeScene()
        TriangleMesh(self._scene, triangles.astype(np.float32))

    def render(
        self, pose: Pose, rays: NDArray[Any], brightness: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Each ray's colour, depth, surface, and the cosine of the angle at which it lands."""
        shape, eye = rays.shape[:2], pose[:3, 3].astype(np.float32)
        directions = cv2.transform(rays, pose[:3, :3].astype(np.float32))
        flat = directions.reshape(-1, 3)
        hits = self._scene.run(np.broadcast_to(eye, flat.shape), flat, output=1)
        triangle, a, b = (hits[key].reshape(shape) for key in ("primID", "u", "v"))
        depth = np.where(triangle < 0, 0, hits["tfar"].reshape(shape))
        normals = self._normals.take(triangle, axis=0)
        facing = np.einsum("ijk,ijk->ij", normals, directions)
        slant = np.abs(facing) / np.sqrt(np.einsum("ijk,ijk->ij", rays, rays))

        u0, v0, u1, v1, u2, v2 = self._uv.take(triangle, axis=1)
        u, v = u0 + a * u1 + b * u2, v0 + a * v1 + b * v2
        u, v = ((x - TILE * np.floor(x / TILE) - 0.5).clip(0, TILE - 1) for x in (u, v))
        pixel = float(rays[0, 1, 0] - rays[0, 0, 0])
        footprint = self._texels_a_metre.take(triangle) * depth * pixel / np.sqrt(slant + 0.02)
        level = sum((footprint > 0.7 * blur).astype(np.float32) for blur in _BLURS[1:])
        surface = self._surfaces.take(triangle)
        albedo = cv2.remap(self._atlas, u + TILE * surface.astype(np.float32), v + TILE * level, cv2.INTER_LINEAR)

        coarse = np.s_[_COARSE // 2 :: _COARSE, _COARSE // 2 :: _COARSE]
        outward = normals * -np.sign(facing)[..., None]
        points = eye + directions[coarse] * depth[coarse][..., None] + 0.01 * outward[coarse]
        flow, sheen = self._light(points, outward[coarse], directions[coarse], brightness)
        flow, sheen = (cv2.resize(x, shape[::-1]) for x in (flow, sheen))
        lit = self.lighting.ambient * (1 + 0.25 * outward[..., 2]) + np.einsum("ijk,ijk->ij", flow, outward).clip(0)
        lit = np.where(self._glowing.take(triangle), 1.05, lit**0.6) / np.float32(255)
        colour = albedo * lit[..., None] + (sheen * self._gloss.take(triangle))[..., None]
        return colour, depth, surface, slant

    def _light(
        self, points: NDArray[Any], normals: NDArray[Any], view: NDArray[Any], brightness: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The summed direction of the light that reaches each point, and its highlights."""
        lamps = self.lighting.nearest(points)
        towards = self.lighting.lamps[lamps] - points
        distance = np.linalg.norm(towards, axis=-1, keepdims=True)
        origins = np.broadcast_to(points, towards.shape).reshape(-1, 3)
        blocked = self._scene.run(origins, towards.reshape(-1, 3), query="DISTANCE") < 1
        power = (brightness[lamps % LAMPS] * self.lighting.powers[lamps])[..., None] * (
            1 - 0.75 * blocked.reshape(distance.shape)
        )
        power = power / (1 + 0.15 * distance**2)
        mirrored = view - 2 * normals * (view * normals).sum(-1, keepdims=True)
        mirrored /= np.linalg.norm(mirrored, axis=-1, keepdims=True)
        aligned = (mirrored * towards / distance).sum(-1, keepdims=True).clip(0.5)
        flow, sheen = (power * towards / distance).sum(0), (power * aligned**24).sum(0)
        return flow.astype(np.float32), sheen[..., 0].astype(np.float32)
