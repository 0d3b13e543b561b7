"""Skills by name, and what each search must find among them, in every index."""

LIBRARIES = {
    "a person's words": (
        {
            "pdf": "Reads documents, and fills in their forms.",
            "forms": "Builds sign-up forms for a web site.",
            "charts": "Draws charts from spreadsheets.",
            "howto": "Says how you can do it.",
        },
        {
            "how can I fill a pdf form?": ["pdf", "forms"],
            "drawing a chart of sales": ["charts"],
            "kubernetes": [],
        },
    ),
    "exact names": (
        {
            "pdf": "Reads long documents and extracts their text, tables, images and metadata.",
            "pdf-forms": "PDF.",
            "ci-cd": "Ships.",
            "how-to": "Explains.",
        },
        {
            "PDF": ["pdf", "pdf-forms"],
            "pdfforms": ["pdf-forms"],
            "CI/CD": ["ci-cd"],
            "how to": ["how-to"],
        },
    ),
    "prefixes": (
        {
            "tuner": "Does optimization of queries in R.",
            "java": "Builds programs.",
            "javascript": "Builds reports.",
            "deployer": "Awesome deployments.",
        },
        {
            "optimiz": ["tuner"],
            "opt quer": ["tuner"],
            "java code": ["java", "javascript"],
            "deploy": ["deployer"],
            "r": ["tuner"],
        },
    ),
    "spellings": (
        {
            "cv": "Writes a résumé for SQL jobs.",
            "dotnet": "Tests C# code.",
            "native": "Tests C++ code.",
            "csharp-docs": "Documents.",
            "kernel": "Tests C code.",
            "travel": "Łódź, Tromsø, Đakovo, Diyarbakır and Sacré-Cœur.",  # noqa: RUF001
        },
        {
            "RESUME": ["cv"],
            "re\u0301sume\u0301": ["cv"],
            "ＳＱＬ": ["cv"],  # noqa: RUF001
            "c++": ["native"],
            "C#": ["csharp-docs", "dotnet"],
            "c": ["kernel"],
            **{place: ["travel"] for place in ("lodz", "tromso", "dakovo", "diyarbakir", "coeur")},
        },
    ),
    "endings in other alphabets": (
        {
            "sales": "Составляет отчёты по продажам.",
            "one-sale": "Оформляет чек продажи.",
            "rest": "Планирует отпуск.",
            "greek": "Μετάφραση εγγράφων.",
        },
        {
            "отчетов": ["sales"],
            "продажи": ["one-sale", "sales"],
            "продажам": ["sales", "one-sale"],
            "έγγραφα": ["greek"],
        },
    ),
    "scripts": (
        {
            "chinese": "把文档翻译成英文。",
            "japanese": "レポートを作る",
            "thai": "แปลเอกสารเป็นภาษาอังกฤษ",
            "korean": "문서를 번역합니다",
            "hindi": "किताब का अनुवाद",
            "hindi-decoy": "कौतुब",
            "arabic": "تَرْجَمَة",
        },
        {
            "翻译": ["chinese"],
            "译": ["chinese"],
            "帮我翻译这个文档": ["chinese"],
            "译文": [],
            "レポート": ["japanese"],
            "เอกสาร": ["thai"],
            "문서 번역": ["korean"],
            "किताब": ["hindi"],
            "ترجمة": ["arabic"],
        },
    ),
}
