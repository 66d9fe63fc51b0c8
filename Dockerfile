FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/askhop \
    && /opt/askhop/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[mcp,postgres]"

FROM python:3.11-slim
# For charts and PDFs in scripts that the installed packages do not cover, such as Thai and Devanagari.
RUN apt-get update && apt-get install --yes --no-install-recommends fonts-noto-core && rm -r /var/lib/apt/lists/*
# The image comes without bytecode, and the sandbox can write none, so each run would compile the standard library again.
RUN python -m compileall -q -x '/(tests?|site-packages)/' /usr/local/lib/python3.11
# Its home is the volume, since matplotlib keeps its list of fonts there and all else is read-only.
RUN useradd --uid 10001 --home-dir /data askhop \
    && install --directory --owner askhop --group askhop --mode 700 /data
COPY --from=build /opt/askhop /opt/askhop
ENV PATH=/opt/askhop/bin:$PATH \
    ASKHOP_DATA_DIR=/data \
    ASKHOP_HTTP__HOST=0.0.0.0 \
    ASKHOP_HTTP__PORT=8080
USER 10001
# A config.toml mounted here is read.
WORKDIR /etc/askhop
VOLUME /data
EXPOSE 8080
# http.client, since urllib would go through the proxy.
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['ASKHOP_HTTP__PORT'])); c.request('GET', '/health'); r = c.getresponse(); print(r.read().decode()); raise SystemExit(r.status != 200)"]
ENTRYPOINT ["askhop"]
CMD ["run"]
