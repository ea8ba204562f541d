"""The user's Keras model as a pure function of flat weights. Only its users import Keras."""

import math
from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tuneviz.errors import TunevizError
from tuneviz.settings.policy import Torso


class KerasTorso:
    """Frozen weights come first. They are stored too, since each build may draw them anew."""

    def __init__(self, torso: Torso, n_inputs: int) -> None:
        self._torso, self._n_inputs = torso, n_inputs
        self._model, self.n_outputs = self._build()
        self._sizes = [math.prod(each.shape) for each in self._weights]
        self.n_frozen = sum(self._sizes[: len(self._model.non_trainable_weights)])
        self.n_weights = sum(self._sizes)

    def initial_weights(self, rng: np.random.Generator) -> NDArray[np.float32]:
        keras.utils.set_random_seed(int(rng.integers(2**31)))
        weights = KerasTorso(self._torso, self._n_inputs)._weights
        return np.concatenate([[], *(each.numpy().ravel() for each in weights)], dtype=np.float32)

    def unpack(self, flat: tf.Tensor) -> list[tuple[Any, tf.Tensor]]:
        pieces = tf.split(flat, self._sizes) if self._sizes else []
        return [
            (each, tf.reshape(piece if each.trainable else tf.stop_gradient(piece), each.shape))
            for each, piece in zip(self._weights, pieces, strict=True)
        ]

    def __call__(self, weights: list[tuple[Any, tf.Tensor]], inputs: tf.Tensor) -> tf.Tensor:
        """From `[input, episode]` to `[output, episode]`."""
        with keras.StatelessScope(weights):
            outputs = self._model(tf.transpose(inputs), training=False)
        return tf.transpose(tf.reshape(tf.cast(outputs, tf.float32), [-1, self.n_outputs]))

    @property
    def _weights(self) -> list[Any]:
        return [*self._model.non_trainable_weights, *self._model.trainable_weights]

    def _build(self) -> tuple[keras.Layer, int]:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise TunevizError(f"`network` needs Keras on TensorFlow, and it is on {backend}.")
        named = dict(self._torso.settings)
        bare = {name.removeprefix("network."): value for name, value in named.items()}
        model = self._torso.build((self._n_inputs,), named | bare)
        if not isinstance(model, keras.Layer):
            raise TunevizError(f"`network` must return a Keras model, not {model!r}.")
        outputs = model(tf.zeros([2, self._n_inputs]), training=False)
        if not tf.is_tensor(outputs) or outputs.shape[:1] != [2]:
            raise TunevizError(
                "The model from `network` must give one tensor, with a row for each input row. "
                "tuneviz adds the action and value heads itself."
            )
        return model, math.prod(outputs.shape[1:])


keras_torso = lru_cache(32)(KerasTorso)
