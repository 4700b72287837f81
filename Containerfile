# docker build -f Containerfile -t kafka-ballast .
# docs/install.md says how to build it where no base image can be pulled.

ARG BUILDER=node:22-bookworm-slim
FROM ${BUILDER} AS builder
WORKDIR /src
COPY . .
RUN npm ci --ignore-scripts && npm run build:image-files

FROM scratch AS files
COPY --from=builder /src/build/image/ /

FROM scratch
COPY --from=files / /
ENV PATH=/usr/local/bin
RUN ["/usr/local/bin/kafka-ballast", "link", "/usr/local/bin"]
USER 65532:65532
EXPOSE 8090
ENTRYPOINT ["/usr/local/bin/kafka-ballast"]
