# Build from the project's root: docker build -f deploy/Dockerfile -t stream-topcat:0.2.0 .
FROM python:3.14-slim AS base

# Kernels are compiled for this kind of CPU and not the builder's own, so that every host can use them and
# all replicas compute alike. `x86-64-v3` is faster where every host has AVX2.
ARG CPU=generic
ENV PATH=/opt/topcat/bin:$PATH \
    NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/var/cache/topcat \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY schemas schemas
COPY stream_topcat stream_topcat
RUN python -m venv --without-pip /opt/topcat \
    && pip --python /opt/topcat/bin/python install --no-cache-dir --constraint constraints.txt .
# The cache is keyed by the path of the code, so it must come from the installed package.
WORKDIR /
RUN python -m stream_topcat.local.kernels

FROM base
RUN useradd --uid 10001 --home-dir /var/lib/topcat --create-home topcat
COPY --from=build /opt/topcat /opt/topcat
# Numba reads a cache only if it may also write there.
COPY --from=build --chown=10001:10001 /var/cache/topcat /var/cache/topcat
ENV TOPCAT_STATE_DIR=/var/lib/topcat \
    TOPCAT_HTTP_HOST=0.0.0.0 \
    TOPCAT_HTTP_PORT=9464
USER 10001:10001
WORKDIR /var/lib/topcat
EXPOSE 8400 8500 9464
ENTRYPOINT ["stream-topcat"]
CMD ["run"]
