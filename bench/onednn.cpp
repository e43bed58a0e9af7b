#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "workload.hpp"

namespace bench {

std::function<void()> onednn_call(Workload& work, Phase phase) {
  const bool is_max = std::holds_alternative<pf::Max>(work.rule);
  if (!is_max && !std::holds_alternative<pf::Average>(work.rule)) return {};
  using dnnl::memory;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto wrap = [&](Tensor& tensor) {
    const Index side = tensor.dimension(2);
    const auto format = work.layout == pf::Layout::channels_first ? memory::format_tag::nchw
                                                                  : memory::format_tag::nhwc;
    return memory(
        {{work.shape.batch, work.shape.channels, side, side}, memory::data_type::f32, format},
        engine, tensor.data());
  };
  const memory x = wrap(work.x);
  const memory y = wrap(work.y);
  const auto algorithm =
      is_max ? dnnl::algorithm::pooling_max : dnnl::algorithm::pooling_avg_exclude_padding;
  const memory::dims strides(2, work.shape.stride);
  const memory::dims size(2, work.shape.size);
  const memory::dims dilation(2, 0);
  const memory::dims pad(2, work.shape.pad);
  const dnnl::pooling_forward::primitive_desc forward(
      engine,
      phase == Phase::infer ? dnnl::prop_kind::forward_inference
                            : dnnl::prop_kind::forward_training,
      algorithm, x.get_desc(), y.get_desc(), strides, size, dilation, pad, pad);
  const memory workspace(forward.workspace_desc(), engine);

  using Arguments = std::unordered_map<int, memory>;
  const auto bind = [&](const dnnl::primitive& primitive, const Arguments& arguments) {
    return [engine, primitive, arguments, stream = dnnl::stream(engine)]() mutable {
      primitive.execute(stream, arguments);
      stream.wait();
    };
  };
  auto run_forward = bind(dnnl::pooling_forward(forward),
                          {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}, {DNNL_ARG_WORKSPACE, workspace}});
  if (phase != Phase::backward) return run_forward;
  run_forward();
  const dnnl::pooling_backward::primitive_desc backward(
      engine, algorithm, x.get_desc(), y.get_desc(), strides, size, dilation, pad, pad, forward);
  return bind(dnnl::pooling_backward(backward), {{DNNL_ARG_DIFF_DST, wrap(work.dy)},
                                                 {DNNL_ARG_DIFF_SRC, wrap(work.dx)},
                                                 {DNNL_ARG_WORKSPACE, workspace}});
}

}  // namespace bench
