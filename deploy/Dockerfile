# From the repository's root: docker build -f deploy/Dockerfile -t fairwatch .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY monitoring monitoring
COPY assets assets
COPY sensors sensors
RUN python -m venv /opt/fairwatch \
    && /opt/fairwatch/bin/pip install --no-cache-dir --constraint requirements.lock ".[all]"

FROM python:3.11-slim
RUN useradd --uid 1000 --create-home fairwatch \
    && install --directory --owner fairwatch /workspace
COPY --from=build /opt/fairwatch /opt/fairwatch
ENV PATH=/opt/fairwatch/bin:$PATH FAIRWATCH_WORKSPACE=/workspace PYTHONUNBUFFERED=1
USER fairwatch
WORKDIR /workspace
ENTRYPOINT ["fairwatch"]
CMD ["up"]
