name: eigenframe

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

x-server: &server
  <<: *confined
  image: eigenframe
  pull_policy: build
  build: {context: ., dockerfile: service/Dockerfile, target: server}
  environment:
    # Open to this compose network. The host sees only what `ports` publishes, on loopback.
    EIGENFRAME_ALLOW_UNAUTHENTICATED: "true"
    EIGENFRAME_METRICS: 0.0.0.0:9464
  volumes: ["kernels:/var/cache/eigenframe"]
  healthcheck: &health
    test: [CMD, eigenframe, health]
    interval: 10s
    timeout: 5s
    start_period: 300s # A CPU other than the builder's compiles first.
  cpus: ${EIGENFRAME_CPUS:-2}
  mem_limit: ${EIGENFRAME_MEMORY:-16g}
  restart: unless-stopped
  stop_grace_period: 35s

x-tools: &tools
  <<: *confined
  image: eigenframe-tools
  pull_policy: build
  build: {context: ., dockerfile: service/Dockerfile, target: tools}

x-dask: &dask
  <<: *tools
  profiles: [dask]
  networks: [dask]
  user: ${EIGENFRAME_USER:-10001:10001}
  environment: {EIGENFRAME_CACHE_DIR: /tmp}
  volumes: ["${EIGENFRAME_DATA:-data}:/data"]

services:
  server:
    <<: *server
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]

  sample:
    <<: *tools
    profiles: [sample]
    command: [eigenframe, iris, -o, iris.png, --server, "server:50051"]
    environment: {MPLCONFIGDIR: /tmp}
    volumes: ["data:/data"]
    depends_on:
      server: {condition: service_healthy}

  # Containers that share the folder of a server's socket pass their data through shared memory.
  local:
    <<: *server
    profiles: [local]
    network_mode: none
    environment: {EIGENFRAME_LISTEN: "unix:/run/eigenframe/ef.sock"}
    volumes: ["kernels:/var/cache/eigenframe", "socket:/run/eigenframe"]
    healthcheck:
      <<: *health
      test: [CMD, eigenframe, health, --server, "unix:/run/eigenframe/ef.sock"]

  local-sample:
    <<: *tools
    profiles: [local]
    network_mode: none
    command: [eigenframe, iris, -o, iris.png, --server, "unix:/run/eigenframe/ef.sock"]
    environment: {MPLCONFIGDIR: /tmp}
    volumes: ["data:/data", "socket:/run/eigenframe"]
    depends_on:
      local: {condition: service_healthy}

  # In this network, Client("replica:50051") spreads its calls over all of them.
  replica:
    <<: *server
    profiles: [replicas]
    scale: 2
    ports: ["127.0.0.1::50051"]

  # A scheduler runs any code that it is sent, so it has no ports and a network of its own.
  scheduler:
    <<: *dask
    command: [dask, scheduler, --host, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    restart: unless-stopped

  worker:
    <<: *dask
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    scale: 2
    cpus: ${EIGENFRAME_CPUS:-2}
    mem_limit: 3g
    restart: unless-stopped

networks:
  dask: {internal: true}

volumes:
  kernels:
  data:
  socket:
