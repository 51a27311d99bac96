"""The conversation of `src/main.rs`, as the arguments of each SDK."""

SYSTEM, QUESTION = "Be brief.", "Wie spät ist es?"
SCHEMA = {"type": "object", "properties": {"zone": {"type": "string"}}}
CLOCK = {"name": "clock", "description": "The time"}
CALL = {"name": "clock", "arguments": '{"zone":"UTC"}'}

MESSAGES = {
    "system": [{"type": "text", "text": SYSTEM}],
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
        {
            "role": "assistant",
            "content": [
                {"type": "tool_use", "id": "call_1", "name": "clock", "input": {"zone": "UTC"}}
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": "noon"}],
        },
    ],
    "tools": [CLOCK | {"input_schema": SCHEMA}],
    "max_tokens": 100,
    "stream": True,
}

CHAT = {
    "messages": [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": QUESTION},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "call_1", "type": "function", "function": CALL}],
        },
        {"role": "tool", "tool_call_id": "call_1", "content": "noon"},
    ],
    "tools": [{"type": "function", "function": CLOCK | {"parameters": SCHEMA}}],
    "stream": True,
    "stream_options": {"include_usage": True},
}

RESPONSES = {
    "instructions": SYSTEM,
    "input": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": QUESTION}]},
        {"type": "function_call", "call_id": "call_1"} | CALL,
        {"type": "function_call_output", "call_id": "call_1", "output": "noon"},
    ],
    "tools": [CLOCK | {"type": "function", "parameters": SCHEMA, "strict": False}],
    "max_output_tokens": 100,
    "store": False,
    "include": ["reasoning.encrypted_content"],
    "stream": True,
}

GEMINI = {
    "contents": [
        {"role": "user", "parts": [{"text": QUESTION}]},
        {"role": "model", "parts": [{"function_call": {"name": "clock", "args": {"zone": "UTC"}}}]},
        {
            "role": "user",
            "parts": [{"function_response": {"name": "clock", "response": {"result": "noon"}}}],
        },
    ],
    "config": {
        "system_instruction": SYSTEM,
        "tools": [{"function_declarations": [CLOCK | {"parameters_json_schema": SCHEMA}]}],
        "max_output_tokens": 100,
    },
}
