"""A mixture of multivariate t distributions, as a proposal that learns the posterior's shape."""

from dataclasses import dataclass

import numpy as np

from kernelgap.observations import Array

DF = 6
EM_STEPS = 8


@dataclass(frozen=True)
class Proposal:
    weights: Array  # (K,)
    means: Array  # (K, P)
    roots: Array  # (K, P, P): Cholesky factors of the scale matrices

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        which = rng.choice(len(self.weights), count, p=self.weights)
        normal = rng.standard_normal((count, self.means.shape[1], 1))
        return self.means[which] + (self.roots[which] @ normal)[..., 0] * np.sqrt(DF / rng.chisquare(DF, (count, 1)))

    def _components(self, points: Array) -> Array:
        """Weighted densities (K, count), up to a factor that depends on P alone, as logarithms."""
        white = (points - self.means[:, None]) @ np.linalg.inv(self.roots).mT
        log_weight = np.log(self.weights) - np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(1)
        return log_weight[:, None] - (DF + points.shape[1]) / 2 * np.log1p(np.einsum("knp,knp->kn", white, white) / DF)

    def log_density(self, points: Array) -> Array:
        return np.logaddexp.reduce(self._components(points))

    def defended_by(self, other: Proposal) -> Proposal:
        """Mostly this mixture, with a tenth of the other as a defence against what this one missed."""
        weights = np.concatenate([0.9 * self.weights, 0.1 * other.weights])
        return Proposal(weights, np.concatenate([self.means, other.means]), np.concatenate([self.roots, other.roots]))

    @staticmethod
    def fit(points: Array, weights: Array, components: int, rng: np.random.Generator) -> Proposal:
        """Weighted EM. Each component is shrunk towards the overall covariance, so that none can collapse."""
        size, effective = points.shape[1], 1 / (weights**2).sum()
        overall = np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0)) + 1e-10 * np.eye(size)
        means = points[rng.choice(len(points), components, replace=False, p=weights)]
        mixture = Proposal(
            np.full(components, 1 / components), means, np.linalg.cholesky(np.stack([overall] * components))
        )
        prior = size / effective
        for _ in range(EM_STEPS):
            terms = mixture._components(points)
            shares = np.exp(terms - np.logaddexp.reduce(terms)) * weights + 1e-300
            mass = shares.sum(1)
            means = shares @ points / mass[:, None]
            offsets = points - means[:, None]
            squares = (shares[..., None] * offsets).mT @ offsets + prior * overall / components
            scatter = squares / (mass + prior)[:, None, None]
            mixture = Proposal((mass + prior) / (mass + prior).sum(), means, np.linalg.cholesky(scatter))
        return mixture
