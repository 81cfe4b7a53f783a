#include "eigenframe/client.h"

#include "connection.h"
#include "messages.h"
#include "packing.h"

namespace eigenframe {
namespace {

template <class Result, class Response>
Result answer(detail::Connection& connection, const std::string& method,
              const detail::Request& request, Client::Timeout timeout) {
  Response response;
  connection.exchange(method, request, response, connection.timeout(timeout));
  Result result;
  detail::read(response, result);
  return result;
}

template <class Message, class Options>
detail::Request request_of(const CloudView& cloud, const Options& options,
                           const std::vector<std::string>& needed_fields = {}) {
  Message settings;
  detail::write(options, settings);
  detail::Request request = detail::pack_cloud(cloud, needed_fields);
  request.encoding += settings.SerializeAsString();
  return request;
}

}  // namespace

Client::Client(const std::string& address, const ClientOptions& options)
    : connection_(std::make_shared<detail::Connection>(address, options)) {}

Axes Client::axes(const CloudView& cloud, const AxesOptions& options, Timeout timeout) const {
  const auto request = request_of<v1::AxesRequest>(cloud, options);
  return answer<Axes, v1::AxesResponse>(*connection_, "Axes", request, timeout);
}

Segments Client::segments(const CloudView& cloud, const SegmentsOptions& options,
                          Timeout timeout) const {
  const auto request =
      request_of<v1::SegmentsRequest>(cloud, options, detail::needed_fields(options));
  return answer<Segments, v1::SegmentsResponse>(*connection_, "Segments", request, timeout);
}

Normals Client::normals(const CloudView& cloud, const NormalsOptions& options,
                        Timeout timeout) const {
  const auto request = request_of<v1::NormalsRequest>(cloud, options);
  return answer<Normals, v1::NormalsResponse>(*connection_, "Normals", request, timeout);
}

Features Client::features(const CloudView& cloud, const FeaturesOptions& options,
                          Timeout timeout) const {
  const auto request = request_of<v1::FeaturesRequest>(cloud, options);
  return answer<Features, v1::FeaturesResponse>(*connection_, "Features", request, timeout);
}

Voxels Client::voxels(const CloudView& cloud, const VoxelsOptions& options, Timeout timeout) const {
  const auto request = request_of<v1::VoxelsRequest>(cloud, options);
  return answer<Voxels, v1::VoxelsResponse>(*connection_, "Voxels", request, timeout);
}

Localizability Client::localizability(const CloudView& cloud, const LocalizabilityOptions& options,
                                      Timeout timeout) const {
  const auto request =
      request_of<v1::LocalizabilityRequest>(cloud, options, detail::needed_fields(options));
  return answer<Localizability, v1::LocalizabilityResponse>(*connection_, "Localizability", request,
                                                            timeout);
}

Info Client::info(Timeout timeout) const {
  return answer<Info, v1::InfoResponse>(*connection_, "Info", {}, timeout);
}

}  // namespace eigenframe
