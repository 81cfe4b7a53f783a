PYTHON ?= python3
BIN := .venv/bin
DRAWING := $(shell cat clients/eigenframe/viz/debian-packages.txt)
TESTING := xvfb xdotool iproute2 git pcl-tools g++ cmake pkg-config libgrpc++-dev libprotobuf-dev protobuf-compiler libeigen3-dev \
	$(addprefix python3-,rosmaster rospy sensor-msgs visualization-msgs geometry-msgs rosgraph-msgs diagnostic-msgs tf2-ros grpcio protobuf numpy)
PROTOC := .venv-stubs/bin/python -W ignore -m grpc_tools.protoc -I protos
PROTOS := $(wildcard protos/eigenframe/v1/*.proto)
STUBS_TO ?= protos
RELEASE := $(shell cat tests/support/release.txt)
ifdef EIGENFRAME_TEST_DATA
override EIGENFRAME_TEST_DATA := $(abspath $(EIGENFRAME_TEST_DATA))
export EIGENFRAME_TEST_DATA
endif

.PHONY: demo test test-packages fuzz soak image-test arm-test lint bench train stubs pins

demo: .venv/product
	@sh scripts/system-packages.sh "the picture" $(DRAWING)
	$(BIN)/eigenframe demo

# Kernels and bytecode are compiled first, or many of the tests' processes would do so again.
test: .venv/group-test test-packages
	$(BIN)/python -m compileall -q clients service protos
	$(BIN)/python -c "from eigenframe.core.warm_up import warm_up; warm_up()"
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-packages:
	@sh scripts/system-packages.sh "the tests of the viewer, ROS 1, C++ and PCL" $(DRAWING) $(TESTING)

fuzz: .venv/group-test
	cd tests && ../$(BIN)/python -m tools.fuzz $(or $(MINUTES),5) $(or $(SEED),$$$$)

soak: .venv/group-test
	cd tests && ../$(BIN)/python -m tools.soak $(ONLY)

image-test: .venv/group-test
	@sh scripts/system-packages.sh "building the image" buildah debootstrap
	cd tests && ../$(BIN)/python -m tools.image

arm-test: .venv/group-test
	@sh scripts/system-packages.sh "emulating an Arm processor" qemu-user-static mmdebstrap
	cd tests && ../$(BIN)/python -m tools.arm $(ARGS)

lint: .venv/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/buf lint protos
	@released=$$(mktemp -d) && trap 'rm -r "$$released"' EXIT && git archive $(RELEASE) protos | tar -x -C "$$released" && \
	echo "buf breaking, against $(RELEASE)" && $(BIN)/buf breaking protos --against "$$released/protos"
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) -s stubs STUBS_TO="$$fresh" && \
	diff -r -x '*.proto' -x '__*' "$$fresh/eigenframe/v1" protos/eigenframe/v1 || \
	{ echo "The stubs do not match the .proto files: run make stubs."; exit 1; }

bench: .venv/group-bench
	@sh scripts/system-packages.sh "Open3D, one of the peers" $(DRAWING) libgomp1
	cd tests && ../$(BIN)/python -m benchmarks $(ONLY)

train: .venv/group-train
	@sh scripts/system-packages.sh "Open3D, which casts the simulator's rays" $(DRAWING)
	cd tests && ../$(BIN)/python -m training $(ONLY)

stubs: .venv-stubs/ready
	$(PROTOC) --python_out=$(STUBS_TO) --pyi_out=$(STUBS_TO) $(PROTOS)
	$(PROTOC) --grpc_python_out=$(STUBS_TO) protos/eigenframe/v1/service.proto

pins: .venv/pip
	$(BIN)/pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --extra all --group test --group lint --group bench \
		--universal --python-version 3.10 --no-header --no-annotate -o constraints.txt

.venv/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Python 3.10 or later is needed: make PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/system-packages.sh "a virtual environment" python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=25.1'
	@touch $@

.venv/product: .venv/pip pyproject.toml constraints.txt
	@echo "Installing the pinned dependencies into .venv, which takes a minute or two."
	$(BIN)/pip install -q -c constraints.txt -e '.[all]'
	@touch $@

.venv/group-%: .venv/product
	$(BIN)/pip install -q -c constraints.txt --group $*
	@touch $@

# Stubs from this generator load on protobuf 4.21 and later; newer ones need the newest.
# It has wheels up to Python 3.11.
.venv-stubs/ready:
	$(PYTHON) -m venv .venv-stubs
	.venv-stubs/bin/pip install -q grpcio-tools==1.51.1 'setuptools<80'
	@touch $@
