# From the root of the checkout: docker build -f packaging/docker/Dockerfile -t stackline .
FROM debian:12-slim AS build
COPY tools/packages/build.txt /tmp/
RUN apt-get update \
    && grep -v '^#' /tmp/build.txt | xargs apt-get install -y --no-install-recommends
COPY . /src
RUN cmake -S /src -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release \
    && cmake --build /build --target stackline \
    && strip /build/stackline

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libbpf1 libcapstone4 libcurl4 \
        libdeflate0 libdw1 libelf1 liblzma5 libncursesw6 libzstd1 libzydis4.0 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/stackline /usr/bin/
COPY LICENSE packaging/NOTICE /usr/share/doc/stackline/
VOLUME /var/lib/stackline
ENTRYPOINT ["stackline", "agent"]
CMD ["--dir", "/var/lib/stackline"]
