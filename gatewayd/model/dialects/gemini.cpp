// Google's Gemini, on its own API and on Vertex. Nothing has a `type`: a part or a tool is what its one
// member says.
#include "gatewayd/model/dialect.hpp"

namespace cordon::model {

const DialectTable& gemini_table() {
    using enum Place;
    using namespace feature;
    // clang-format off
    static constexpr Shape shapes[]{
        {.place = request, .types = "-", .plain = "serviceTier continuationToken",
         .opaque = "safetySettings toolConfig cacheControl",
         .fields = {{{"model", model_name},
                     {"contents systemInstruction", message},
                     {"tools", tool},
                     {"generationConfig", generation},
                     {"generateContentRequest", request},
                     {"cachedContent", anything, store},
                     {"store", anything, store, Otherwise::switch_off},
                     // Labels show in the project's billing.
                     {"labels", anything, store, Otherwise::remove},
                     // These name a bucket to write to, and templates that may be another project's.
                     {"outputConfig modelArmorConfig", anything, named_in_fields}}}},
        {.place = embedding, .types = "-", .plain = "taskType title outputDimensionality",
         .fields = {{{"model", model_name}, {"content", message}, {"requests", embedding}}}},

        {.place = generation, .types = "-",
         .plain = "temperature topP topK candidateCount maxOutputTokens stopSequences responseLogprobs logprobs "
                  "presencePenalty frequencyPenalty seed responseMimeType responseModalities mediaResolution "
                  "audioTimestamp enableEnhancedCivicAnswers enableAffectiveDialog",
         .opaque = "responseSchema responseJsonSchema thinkingConfig speechConfig imageConfig "
                   "audioTranscriptionConfig translationConfig",
         .fields = {{{"responseFormat", output_format},
                     // These choose another model, which `allow` would not see.
                     {"routingConfig modelConfig", anything, named_in_fields}}}},
        {.place = output_format, .types = "-",
         .plain = "mimeType delivery bitRate sampleRate aspectRatio imageSize duration resolution",
         .opaque = "schema",
         .fields = {{{"text audio image video", output_format}, {"gcsUri", anything, named_in_fields}}}},

        {.place = message, .types = "-", .plain = "role", .fields = {{{"parts", part}}}},
        // A provider resumes the record of a hosted call only if its tool is declared, which is checked below.
        {.place = part, .types = "-", .plain = "text thought thoughtSignature mediaProcessing",
         .opaque = "functionCall executableCode codeExecutionResult toolCall toolResponse partMetadata "
                   "mediaResolution audioTranscription videoMetadata audioMetadata imageMetadata "
                   "speechMetadata documentMetadata spreadsheetMetadata",
         .fields = {{{"inlineData fileData", file}, {"functionResponse", call}}},
         .unlisted_members = Otherwise::refuse},
        {.place = file, .types = "-", .plain = "mimeType displayName",
         .fields = {{{"data", bytes}, {"fileUri", url}}}},
        {.place = call, .types = "-", .plain = "id name scheduling willContinue", .opaque = "response",
         .fields = {{{"parts", part}}}},

        // Gemini CLI sends a search as a request of its own, which would be answered from memory if the tool
        // were only removed.
        {.place = tool, .types = "-", .opaque = "computerUse",
         .fields = {{{"functionDeclarations", definition},
                     {"googleSearch googleSearchRetrieval googleMaps enterpriseWebSearch exaAiSearch "
                      "parallelAiSearch", anything, web_search},
                     {"urlContext", anything, remote_urls},
                     {"codeExecution", anything, code_execution},
                     {"mcpServers", anything, remote_mcp},
                     {"fileSearch", anything, store},
                     {"retrieval", anything, named_in_fields}}},
         .unlisted_members = Otherwise::refuse},
        {.place = definition, .types = "-", .plain = "name description behavior",
         .opaque = "parameters parametersJsonSchema response responseJsonSchema"},
    };
    static constexpr DialectTable table{
        .body = {.shapes = shapes, .extended = false, .snake_case = true},
        .headers = {.own = "x-goog-* x-vertex-*",
                    .dropped = "x-goog-api-key x-goog-api-client x-goog-user-project"},
        .replies = {.usage = "usageMetadata",
                    .input_counts = "promptTokenCount toolUsePromptTokenCount",
                    .output_counts = "candidatesTokenCount thoughtsTokenCount",
                    .choices = "candidates", .finish_reason = "finishReason",
                    .blocked = {"promptFeedback", "blockReason"}},
    };
    // clang-format on
    return table;
}

}  // namespace cordon::model
