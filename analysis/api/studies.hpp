#pragma once

#include "analysis/api/call_context.hpp"

// The implementation of Session's studies. These functions throw; Session converts the exceptions.
namespace faultline {

ScenarioSource load_source(const EngineRegistry& engines, const ScenarioInput& input);
Study check_study(CallContext& context, const ScenarioInput& input);

StudyOutcome execute_scenario(CallContext& context, const ScenarioInput& input, const StudyOptions& options);
StudyOutcome execute_sweep(CallContext& context, const ScenarioInput& input, const StudyOptions& options);
StudyOutcome execute_tune(CallContext& context, const ScenarioInput& input, const StudyOptions& options);
StudyOutcome execute_break_even(CallContext& context, const ScenarioInput& input,
                                const StudyOptions& options);
StudyOutcome load_outcome(CallContext& context, std::span<const std::string> directories,
                          std::span<const Override> overrides);

}  // namespace faultline
