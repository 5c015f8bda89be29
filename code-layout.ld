/* Each agent runs its own MCP process, and most of that process's memory is this program's code, which the kernel
   maps 64 KiB at a time. Code that it never runs is put apart here, so that it stays unmapped. A pattern that no
   longer matches costs only memory. */
SECTIONS {
  .text.hub : {
    *(.text.*kizuna3hub* .text.*kizuna..hub* .text.*kizuna2db* .text.*kizuna..db* .text.*kizuna6server*
      .text.*axum* .text.*sqlite* .text._ZN3a2a* .text.*a2a..* .text.*prometheus* .text.*cookie* .text.*include_dir* .text.*multi_thread*)
  }
  .text.commands : {
    *(.text.*clap* .text.*kizuna3cli* .text.*kizuna..cli* .text.*comfy_table*)
  }
  .text.seldom : {
    *(.text.*whatlang* .text.*aho_corasick*
      .text.*postgres* .text.*deadpool* .text.*aide* .text.*letterbox* .text.*kizuna7service* .text.*kizuna..service*
      .text.*toml_* .text.*jsonc_parser* .text.*indicatif* .text.*csv* .text.*encoding_rs* .text.*streamable_http*
      .text.*webpki* .text.*chrono* .text.*core..fmt..Debug* .text.*kizuna5hosts* .text.*kizuna..hosts*
      .text.*rustls* .text.*elicitation* .text.*core5slice4sort* .text.*flate2* .text.*miniz_oxide* .text._ZN3tar*
      .text.*tools8exchange* .text.*tools..exchange* .text.*protocol8exchange* .text.*protocol..exchange*
      .text.*serde_path_to_error* .text.*webbrowser* .text._ZN4time* .text.*matchit* .text._ZN4ring* .text._ZN3der*
      .text.*backtrace* .text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*tracing_subscriber* .text._ZN7console*
      .text.*kizuna3mcp4http* .text.*tokio7process* .text.*rmcp*skill* .text.*rmcp*resource* .text.*rmcp*mrtr* .text.*rmcp*Sampling*)
  }
} INSERT AFTER .text;
