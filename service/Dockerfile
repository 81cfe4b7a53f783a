# From the repository's root: docker build -f service/Dockerfile -t eigenframe .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && useradd --uid 10001 --no-create-home --home-dir /var/cache/eigenframe eigenframe \
 && install -d -o eigenframe -g eigenframe /var/cache/eigenframe /run/eigenframe /data
ENV PATH=/opt/eigenframe/bin:$PATH EIGENFRAME_CACHE_DIR=/var/cache/eigenframe

FROM python AS server-build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip python3-venv
WORKDIR /source
COPY . .
RUN python3 -m venv --without-pip /opt/eigenframe \
 && pip --python /opt/eigenframe/bin/python install --no-cache-dir -c constraints.txt '.[server]'
# Kernels for this CPU, where the server looks first. Another CPU compiles its own into the cache.
RUN EIGENFRAME_CACHE_DIR=/opt/eigenframe/share/eigenframe \
    python -c 'from eigenframe.core.warm_up import warm_up; warm_up()' \
 && chmod -R a+rX /opt/eigenframe/share

FROM server-build AS tools-build
RUN pip --python /opt/eigenframe/bin/python install --no-cache-dir -c constraints.txt '.[dask,samples]'

# The sample clients, tiles and Dask.
FROM python AS tools
COPY --from=tools-build /opt/eigenframe /opt/eigenframe
USER 10001:10001
WORKDIR /data
CMD ["eigenframe", "--help"]

FROM python AS server
COPY --from=server-build /opt/eigenframe /opt/eigenframe
USER 10001:10001
ENV EIGENFRAME_LISTEN=0.0.0.0:50051
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s CMD ["eigenframe", "health"]
ENTRYPOINT ["eigenframe"]
CMD ["serve"]
