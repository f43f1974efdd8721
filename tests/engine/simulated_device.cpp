#include "tests/engine/simulated_device.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>

extern "C" {
#include "base/clock.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cuda/auxiliary.h"
#include "kernels/guard/screen.h"
#include "kernels/reference/reference.h"
}

struct mgs_stream {
    std::deque<std::function<void()>> pending;
    int64_t enqueued = 0, finished = 0;

    void run_to(int64_t position) {
        while (finished < position) {
            auto work = std::move(pending.front());
            pending.pop_front();
            work();
            finished++;
        }
    }
};

struct mgs_event {
    mgs_stream *stream = nullptr;
    int64_t position = 0;
    int queries = 0;
    double time = 0;
};

struct mgs_kernel {
    std::string name;
};

struct mgs_module {
    std::deque<mgs_kernel> kernels;
};

namespace mgs_test {

using Regions = std::map<const char *, int64_t>;

struct SimulatedDevice::State {
    struct Handle {
        mgs_device device;
        State *state;
    } handle{};

    std::mutex lock;
    Counts counts{};
    int64_t failing_call = 0, free_memory = 16 * MGS_GIB, used_memory = 0, solves_in_flight = 0;
    bool sticky = false, pins = true, waits = true;
    Regions memory, pinned;
    std::deque<mgs_stream> streams; // never freed early, since events refer to them
    std::vector<std::string> misuses;

    void require(const Regions &regions, const void *start, int64_t bytes, const char *misuse) {
        const char *at = static_cast<const char *>(start);
        auto region = regions.upper_bound(at);
        bool inside =
            region != regions.begin() && at + bytes <= std::prev(region)->first + std::prev(region)->second;
        if (bytes > 0 && !inside)
            misuses.emplace_back(misuse);
    }

    void require_copy(const void *on_device, const void *on_host, int64_t bytes) {
        require(memory, on_device, bytes, "a copy leaves device memory");
        if (pins)
            require(pinned, on_host, bytes, "a copy uses unpinned host memory");
    }

    void require_idle(const char *misuse) {
        if (std::any_of(streams.begin(), streams.end(),
                        [](const mgs_stream &s) { return !s.pending.empty(); }))
            misuses.emplace_back(misuse);
    }

    void enqueue(mgs_stream *stream, std::function<void()> work) {
        stream->pending.push_back(std::move(work));
        stream->enqueued++;
    }

    std::set<const mgs_stream *> streams_used;
    void enqueue_work(mgs_stream *stream, std::function<void()> work) {
        streams_used.insert(stream);
        counts.streams_used = static_cast<int64_t>(streams_used.size());
        enqueue(stream, std::move(work));
    }
};

namespace {

using State = SimulatedDevice::State;

template <class Body> void locked(mgs_device *device, Body body) {
    State &state = *reinterpret_cast<State::Handle *>(device)->state;
    std::lock_guard<std::mutex> guard(state.lock);
    body(state);
}

template <class Body> mgs_code fallible(mgs_device *device, mgs_error *error, Body body) {
    mgs_code code = MGS_OK;
    locked(device, [&](State &state) {
        int64_t call = ++state.counts.calls;
        if (call == state.failing_call || (state.sticky && call > state.failing_call)) {
            state.counts.failure_injected = true;
            code = mgs_error_set(error, MGS_FAILED, "simulated GPU failure");
        } else {
            body(state);
        }
    });
    return code;
}

template <class Arguments> Arguments arguments_of(const mgs_launch *launch) {
    Arguments arguments;
    std::memcpy(&arguments, launch->arguments, sizeof arguments);
    return arguments;
}

// An engine's batches are packed.
mgs_batch require_batch(State &state, const mgs_gpu_batch &given) {
    mgs_batch batch = {given.problem, given.count};
    for (int role = 0; role < MGS_ROLES; role++) {
        batch.arrays[role] = given.arrays[role].data;
        if (const int64_t bytes = batch.count * mgs_problem_bytes(&batch.problem, mgs_role(role)))
            state.require(state.memory, batch.arrays[role], bytes, "an array is not on the device");
    }
    return batch;
}

std::function<void()> work_of(State &state, const mgs_launch *launch) {
    const std::string &name = launch->kernel->name;
    if (name.rfind("mgs_generate", 0) == 0) {
        auto job = arguments_of<mgs_generate_arguments>(launch);
        return [job] {
            mgs_reference_generate(&job.generator, &job.problem, job.first, job.count, job.a, job.b);
        };
    }
    if (name.rfind("mgs_check", 0) == 0) {
        auto job = arguments_of<mgs_check_arguments>(launch);
        const mgs_batch batch = require_batch(state, job.batch);
        return [job, batch] { *job.worst = std::max(*job.worst, mgs_reference_check(&batch, &job.check)); };
    }
    const mgs_batch batch = require_batch(state, arguments_of<mgs_gpu_batch>(launch));
    if (name.rfind("mgs_retry", 0) == 0)
        return [batch] {
            std::vector<char> workspace(mgs_reference_workspace_bytes(&batch.problem));
            for (int64_t system = 0; system < batch.count; system++)
                if (batch.status[system] == MGS_STATUS_SUSPECT)
                    mgs_cpu_retry(&batch, system, workspace.data());
        };
    state.counts.solve_launches++;
    state.counts.most_solves_in_flight =
        std::max(state.counts.most_solves_in_flight, ++state.solves_in_flight);
    return [batch, &state] {
        std::vector<char> workspace(mgs_reference_workspace_bytes(&batch.problem));
        mgs_reference_attempt(&batch, workspace.data());
        state.solves_in_flight--;
    };
}

void add_memory_ops(mgs_device_ops &ops) {
    ops.free_memory = [](mgs_device *device, int64_t *bytes, mgs_error *error) {
        return fallible(device, error, [&](State &state) { *bytes = state.free_memory - state.used_memory; });
    };
    ops.allocate = [](mgs_device *device, int64_t bytes, void **memory, mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            *memory = std::memset(::operator new(bytes, std::align_val_t(256)), 0x7b, bytes);
            state.memory[static_cast<char *>(*memory)] = bytes;
            state.counts.peak_memory = std::max(state.counts.peak_memory, state.used_memory += bytes);
            state.counts.live_objects++;
        });
    };
    ops.release = [](mgs_device *device, void *memory) {
        locked(device, [&](State &state) {
            if (!memory)
                return;
            state.require_idle("device memory was released while work was pending");
            state.used_memory -= state.memory.extract(static_cast<char *>(memory)).mapped();
            state.counts.live_objects--;
            ::operator delete(memory, std::align_val_t(256));
        });
    };
    ops.pin = [](mgs_device *device, void *memory, int64_t bytes, mgs_error *error) {
        mgs_code code = MGS_OK;
        locked(device, [&](State &state) {
            if (!state.pins) {
                code = mgs_error_set(error, MGS_FAILED, "simulated refusal to pin");
                return;
            }
            state.pinned[static_cast<char *>(memory)] = bytes;
            state.counts.live_objects++;
        });
        return code;
    };
    ops.unpin = [](mgs_device *device, void *memory) {
        locked(device, [&](State &state) {
            state.require_idle("host memory was unpinned while work was pending");
            state.counts.live_objects -=
                static_cast<int64_t>(state.pinned.erase(static_cast<char *>(memory)));
        });
    };
}

void add_stream_ops(mgs_device_ops &ops) {
    ops.stream_create = [](mgs_device *device, mgs_stream **stream, mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            *stream = &state.streams.emplace_back();
            state.counts.live_objects++;
        });
    };
    ops.stream_destroy = [](mgs_device *device, mgs_stream *stream) {
        locked(device, [&](State &state) {
            if (!stream)
                return;
            stream->run_to(stream->enqueued);
            state.counts.live_objects--;
        });
    };
    ops.stream_finish = [](mgs_device *device, mgs_stream *stream, mgs_error *error) {
        // A real stream's work has ended by the time this reports a failure.
        locked(device, [&](State &) { stream->run_to(stream->enqueued); });
        return fallible(device, error, [](State &) {});
    };
    ops.stream_wait = [](mgs_device *device, mgs_stream *stream, mgs_event *event, mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            if (event->stream && state.waits)
                state.enqueue(stream, [awaited = *event] { awaited.stream->run_to(awaited.position); });
        });
    };
}

void add_event_ops(mgs_device_ops &ops) {
    ops.event_create = [](mgs_device *device, bool, mgs_event **event, mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            *event = new mgs_event;
            state.counts.live_objects++;
        });
    };
    ops.event_destroy = [](mgs_device *device, mgs_event *event) {
        locked(device, [&](State &state) { state.counts.live_objects -= event != nullptr; });
        delete event;
    };
    ops.event_record = [](mgs_device *device, mgs_stream *stream, mgs_event *event, mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            state.enqueue(stream, [event] { event->time = mgs_clock_now(); });
            *event = {stream, stream->enqueued};
        });
    };
    ops.event_query = [](mgs_device *device, mgs_event *event, bool *reached, mgs_error *error) {
        return fallible(device, error, [&](State &) {
            if (event->stream && ++event->queries > 2) // polling is waiting, but "not yet" comes first
                event->stream->run_to(event->position);
            *reached = !event->stream || event->stream->finished >= event->position;
        });
    };
    ops.event_seconds = [](mgs_device *device, mgs_event *from, mgs_event *to, double *seconds,
                           mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            for (const mgs_event *event : {from, to})
                if (!event->stream || event->stream->finished < event->position)
                    state.misuses.emplace_back("an event was timed before it was reached");
            *seconds = to->time - from->time;
        });
    };
}

void add_work_ops(mgs_device_ops &ops) {
    ops.upload = [](mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                    mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            state.require_copy(to, from, bytes);
            state.counts.uploaded_bytes += bytes;
            state.enqueue_work(stream, [=] { std::memcpy(to, from, bytes); });
        });
    };
    ops.download = [](mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                      mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            state.require_copy(from, to, bytes);
            state.counts.downloaded_bytes += bytes;
            state.enqueue_work(stream, [=] { std::memcpy(to, from, bytes); });
        });
    };
    ops.fill = [](mgs_device *device, mgs_stream *stream, void *memory, int byte, int64_t bytes,
                  mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            state.require(state.memory, memory, bytes, "a fill leaves device memory");
            state.enqueue_work(stream, [=] { std::memset(memory, byte, bytes); });
        });
    };
    ops.launch = [](mgs_device *device, mgs_stream *stream, const mgs_launch *launch, mgs_error *error) {
        return fallible(device, error,
                        [&](State &state) { state.enqueue_work(stream, work_of(state, launch)); });
    };
}

void add_module_ops(mgs_device_ops &ops) {
    ops.module_load = [](mgs_device *device, const void *, mgs_module **module, mgs_error *error) {
        return fallible(device, error, [&](State &state) {
            *module = new mgs_module;
            state.counts.live_objects++;
        });
    };
    ops.module_unload = [](mgs_device *device, mgs_module *module) {
        locked(device, [&](State &state) { state.counts.live_objects -= module != nullptr; });
        delete module;
    };
    ops.kernel_prepare = [](mgs_device *device, mgs_module *module, const char *name, int, int,
                            mgs_kernel **kernel, int *resident_blocks, mgs_error *error) {
        return fallible(device, error, [&](State &) {
            *kernel = &module->kernels.emplace_back(mgs_kernel{name});
            *resident_blocks = 2;
        });
    };
}

const mgs_device_ops *simulated_ops() {
    static const mgs_device_ops ops = [] {
        mgs_device_ops all{};
        all.close = [](mgs_device *) {};
        for (auto add : {add_memory_ops, add_stream_ops, add_event_ops, add_work_ops, add_module_ops})
            add(all);
        return all;
    }();
    return &ops;
}

} // namespace

SimulatedDevice::SimulatedDevice(int ordinal) : state_(std::make_unique<State>()) {
    // Without shared memory no specialised kernel fits, so no compiler starts and no kernel changes in
    // mid-test.
    mgs_gpu_info info{ordinal, "Simulated GPU",     "", "",
                      13000,   state_->free_memory, 0,  {90, 4, 0, 228 << 10, 2048}};
    std::snprintf(info.uuid, sizeof info.uuid, "GPU-simulated-%d", ordinal);
    std::snprintf(info.pci_address, sizeof info.pci_address, "ffff:%02x:00.0", ordinal % 256);
    state_->handle = {{simulated_ops(), info}, state_.get()};
}

SimulatedDevice::~SimulatedDevice() = default;

mgs_device *SimulatedDevice::device() {
    return &state_->handle.device;
}

void SimulatedDevice::fail_call(int64_t k, bool sticky) {
    locked(device(), [&](State &state) {
        state.failing_call = k;
        state.sticky = sticky;
    });
}

void SimulatedDevice::refuse_pinning() {
    state_->pins = false;
}

void SimulatedDevice::ignore_stream_waits() {
    state_->waits = false;
}

void SimulatedDevice::set_free_memory(int64_t bytes) {
    state_->free_memory = bytes;
}

void SimulatedDevice::add_pinned(const void *memory, int64_t bytes) {
    locked(device(), [&](State &state) { state.pinned[static_cast<const char *>(memory)] = bytes; });
}

SimulatedDevice::Counts SimulatedDevice::counts() const {
    std::lock_guard<std::mutex> guard(state_->lock);
    return state_->counts;
}

std::vector<std::string> SimulatedDevice::misuses() const {
    std::lock_guard<std::mutex> guard(state_->lock);
    return state_->misuses;
}

} // namespace mgs_test
