# affect-serve, alone, or in front of vLLM. From the checkout:
#
#   docker build -f deploy/Dockerfile -t affect-serve .
FROM python:3.14-slim
COPY pyproject.toml README.md /src/
COPY sdk /src/sdk
COPY runtime /src/runtime
COPY service /src/service
COPY export /src/export
RUN pip install --no-cache-dir '/src[cpu,service]' && useradd --create-home --uid 1000 affect
USER affect
# A named volume takes the owner and mode of the folder that it is mounted on.
RUN mkdir -p -m 700 /home/affect/.local/share/affect/jobs /home/affect/.cache
ENTRYPOINT ["affect-serve"]
