FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/thermos ./cmd/thermos \
    && mkdir /out/data

# This base has CA certificates, time zones and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/thermos /usr/local/bin/thermos
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# Every interface of the container. Publish the port on loopback: -p 127.0.0.1:8787:8787
ENV THERMOS_LISTEN=0.0.0.0:8787 THERMOS_DATA_DIR=/data
VOLUME /data
EXPOSE 8787
ENTRYPOINT ["/usr/local/bin/thermos"]
CMD ["serve"]
