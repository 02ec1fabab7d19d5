from dq.pipeline.erasure.in_raw import without_erased as without_erased
