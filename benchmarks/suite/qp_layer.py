"""The peer for SO-EBM: learning through a cvxpylayers QP layer, on the task loss itself."""

import cvxpy
import torch
from cvxpylayers.torch import CvxpyLayer

from cascade_cp_ros.training.learners import SoEbm
from suite.pjm import RAMP, SHORT, SPARE, cost, normal


def ramp_layer():
    outputs, root, slope = cvxpy.Variable(24), cvxpy.Parameter(24), cvxpy.Parameter(24)
    objective = cvxpy.Minimize(cvxpy.sum_squares(cvxpy.multiply(root, outputs)) / 2 + slope @ outputs)
    problem = cvxpy.Problem(objective, [cvxpy.diff(outputs) <= RAMP, cvxpy.diff(outputs) >= -RAMP])
    return CvxpyLayer(problem, parameters=[root, slope], variables=[outputs])


class ThroughQp(SoEbm):
    """The same network, batches and stopping rule, with another loss."""

    layer = staticmethod(ramp_layer())

    def newton_step(self, mean, deviation, outputs):
        enough, density = normal(outputs - mean, deviation)
        slope = (SHORT + SPARE) * enough - SHORT + outputs - mean
        curvature = (SHORT + SPARE) * density / deviation + 1
        return self.layer(curvature.sqrt(), slope - curvature * outputs)[0]

    def decision_loss(self, inputs, outcomes, best):
        """Sequential QP from near the optimum, on the days that have not converged. The last step is differentiated."""
        mean, deviation = (part.double() for part in self.network(inputs))
        with torch.no_grad():
            outputs, moving = mean + 2.1 * deviation, torch.ones(len(mean), dtype=bool)
            for _ in range(10):
                stepped = self.newton_step(mean[moving], deviation[moving], outputs[moving])
                change = (stepped - outputs[moving]).abs().amax(1)
                outputs[moving], moving[moving.clone()] = stepped, change > 0.01
                if not moving.any():
                    break
        return cost(outcomes, self.newton_step(mean, deviation, outputs)).sum(1).mean()
