# From the repository's root:
#   docker build -f docker/Dockerfile -t tsrep .
#   docker build -f docker/Dockerfile -t tsrep:cuda --build-arg HARDWARE=gpu .
# The CUDA image needs no CUDA base: torch's and FAISS's wheels bring their own libraries.
FROM python:3.12-slim-bookworm AS build
ARG HARDWARE=cpu
ARG CUDA=cu130
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends make \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
ENV PIP_NO_CACHE_DIR=1
# torch first, so that a change to the code does not fetch it again.
COPY Makefile ./
RUN make torch VENV=/opt/tsrep HARDWARE="${HARDWARE}" CUDA="${CUDA}"
COPY pyproject.toml README.md LICENSE ./
COPY conf conf
COPY tsrep tsrep
RUN make install VENV=/opt/tsrep HARDWARE="${HARDWARE}" CUDA="${CUDA}"

FROM python:3.12-slim-bookworm
ARG HARDWARE=cpu
# Triton, which torch calls on a GPU, compiles its launchers when it first runs.
# hadolint ignore=DL3008
RUN if [ "${HARDWARE}" = gpu ]; then \
      apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev \
      && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=build /opt/tsrep /opt/tsrep
# HOME and USER serve whichever user id `docker run --user` names.
ENV PATH=/opt/tsrep/bin:$PATH \
    HOME=/tmp \
    USER=tsrep \
    TSREP_DATA=/work/data \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN install --directory --mode=1777 /work
WORKDIR /work
USER 1000
ENTRYPOINT ["tsrep"]
CMD ["--help"]
