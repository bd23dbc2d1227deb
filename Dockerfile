# Any Debian base with Python 3.11 or newer and its venv module will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY service service
COPY examples examples
# With --build-arg EMBEDDINGS=true, the image also holds the sentence encoder minilm.
ARG EMBEDDINGS
ENV HF_HUB_CACHE=/opt/decisor/encoders
RUN python3 -m venv /opt/decisor \
    && /opt/decisor/bin/pip install --no-cache-dir --constraint constraints.txt \
        ".${EMBEDDINGS:+[embeddings]}" \
    && if [ -n "$EMBEDDINGS" ]; then /opt/decisor/bin/python -I -c \
        "from decisor.features.text.embedding import load_encoder; load_encoder('minilm')" \
        && chmod -R a+rX "$HF_HUB_CACHE"; fi \
    && /opt/decisor/bin/python -I -m decisor.precompile \
    && /opt/decisor/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
# The font draws Chinese, Japanese and Korean names in PNG plots. LightGBM needs libgomp.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-wqy-microhei libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 decisor \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /data decisor \
    && install --directory --owner 10001 --group 10001 /data
COPY --from=build /opt/decisor /opt/decisor
# On this address the server will not start without DECISOR_ADMIN_KEYS or DECISOR_ALLOW_ANONYMOUS.
ENV DECISOR_HOST=0.0.0.0 \
    DECISOR_DATABASE=sqlite:////data/decisor.db \
    HF_HUB_CACHE=/opt/decisor/encoders \
    MPLCONFIGDIR=/tmp/matplotlib \
    PATH=/opt/decisor/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["python", "-I", "-S", "-c", \
    "import http.client, os; \
    server = http.client.HTTPConnection('127.0.0.1', int(os.getenv('DECISOR_PORT') or 8000)); \
    server.request('GET', '/ready'); assert server.getresponse().status == 200"]
ENTRYPOINT ["decisor"]
CMD ["serve"]
