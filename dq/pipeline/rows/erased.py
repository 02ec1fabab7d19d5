from dq.pipeline.erasure.matching import Erased as Erased
