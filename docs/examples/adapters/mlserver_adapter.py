"""MLServer's `AdaptiveBatcher`, with no server. Its task ends when it is idle, so nothing stops."""

from contextlib import asynccontextmanager

from mlserver import MLModel, ModelSettings
from mlserver.batching.adaptive import AdaptiveBatcher
from mlserver.context import model_context
from mlserver.types import InferenceRequest, InferenceResponse, RequestInput, ResponseOutput

from batching_conformance import Unsupported


def tensor(values):
    return {"name": "text", "shape": [len(values)], "datatype": "BYTES", "data": values}


class Model(MLModel):
    async def predict(self, payload):
        results = await self.handler(list(payload.inputs[0].data))
        return InferenceResponse(model_name=self.name, outputs=[ResponseOutput(**tensor(results))])


SETTINGS = ModelSettings(name="model", implementation=Model)


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    if max_batch_size == 1 or max_wait_ms == 0:
        raise Unsupported("MLServer turns batching off at these limits")
    limits = {"max_batch_size": max_batch_size, "max_batch_time": max_wait_ms / 1000}
    model = Model(SETTINGS.model_copy(update=limits))
    model.handler = emit
    batcher = AdaptiveBatcher(model)

    async def submit(item):
        with model_context(model.settings):  # It labels a histogram that stays in memory.
            request = InferenceRequest(inputs=[RequestInput(**tensor([item]))])
            response = await batcher.predict(request)
        return response.outputs[0].data[0]

    yield submit
