FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /certd ./cmd/certd

# The image has no PostgreSQL: give it CERTD_DATABASE_URL and CERTD_KEYRING.
FROM alpine:3.22
# A new volume mounted here takes this owner and mode.
RUN adduser -D -H -u 65532 certd && install -d -o certd -g certd -m 0700 /var/lib/certd
COPY --from=build /certd /usr/local/bin/certd
USER 65532:65532
ENV CERTD_LISTEN=:8080 CERTD_DATA_DIR=/var/lib/certd
EXPOSE 8080
ENTRYPOINT ["certd"]
CMD ["serve"]
