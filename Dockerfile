FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY linbai linbai
COPY backend backend
COPY migrations migrations
RUN python -m venv /opt/linbai && /opt/linbai/bin/pip install --no-cache-dir .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home linbai
COPY --from=build /opt/linbai /opt/linbai
ENV PATH=/opt/linbai/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/linbai
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
CMD ["linbai", "serve", "--host", "0.0.0.0", "--port", "8000"]
