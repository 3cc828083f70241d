# docker build -t dwellings .
# docker build -t dwellings:cuda --build-arg ENVIRONMENT=environment-cuda.yml .
FROM mambaorg/micromamba:2.3.3

ARG ENVIRONMENT=environment.yml
COPY ${ENVIRONMENT} /tmp/environment.yml
# A build has no GPU, so the solver is told which driver to expect.
RUN CONDA_OVERRIDE_CUDA=12.9 micromamba install --yes --name base --file /tmp/environment.yml \
    && micromamba install --yes --name base --channel conda-forge git \
    && micromamba clean --all --yes

ARG MAMBA_DOCKERFILE_ACTIVATE=1
COPY --chown=${MAMBA_USER} . /tmp/dwellings
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint /tmp/dwellings/constraints.txt /tmp/dwellings "dvc[s3]"

# The base image's mambauser.
USER 57439
WORKDIR /project
CMD ["dwellings", "--help"]
