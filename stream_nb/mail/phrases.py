"""The few wordings that structure alone does not give away.

They are hints: mail in another language is known by its shape, and its set phrases are learned.
Phrases are in lower case. They match whatever the case, spaces and punctuation.
"""

import unicodedata
from functools import cache
from typing import Final

import numpy as np
from numpy.typing import NDArray

REPLY: Final = 1 << 0  # Before a colon, in a subject.
FORWARD: Final = 1 << 1
FORWARD_LINE: Final = 1 << 2  # A whole line, above an earlier message.
ORIGINAL_LINE: Final = 1 << 3
SENDER: Final = 1 << 4  # The name of a header field.
HEADER_NAME: Final = 1 << 5
WROTE: Final = 1 << 6
HELLO: Final = 1 << 7  # The first word of a greeting.
CLOSING: Final = 1 << 8  # A whole line that opens a signature.
POINTER: Final = 1 << 9  # A word that sends the reader to an earlier message.
FILLER: Final = 1 << 10  # A word of notes that pass a message on, or ask for an answer to it.

PHRASES: Final = {
    REPLY: """
        antwort, rép, réf, resp, svar, válasz, yanıt, balas, одг, отг, відповідь, پاسخ, उत्तर,
        re, vs, aw, antw, sv, r, rif, res, odp, ynt, ats, atb, vá, bls, απ, σχετ, отв, ответ, відп,
        השב, רד, رد, 回复, 回覆, 答复, 答覆, 返信, 회신, 답장, ตอบกลับ, trả lời""",
    FORWARD: """
        videresend, redir, edl, pārs, persiųsta, прослеђено,
        fw, fwd, forward, wg, wtr, tr, rv, reenv, enc, i, inoltro, doorst, vs, vl, vb, fs, pd,
        ilt, i̇lt, trs, továbbítás, πρθ, пересл, пересылка, הועבר, إعادة توجيه, 转发, 轉寄, 轉發,
        転送, 전달, ส่งต่อ, chuyển tiếp""",
    FORWARD_LINE: """
        forwarded message, begin forwarded message, start of forwarded message,
        weitergeleitete nachricht, anfang der weitergeleiteten nachricht, message transféré,
        début du message réexpédié, début du message transféré, mensaje reenviado,
        inicio del mensaje reenviado, mensagem encaminhada, mensagem reencaminhada,
        início da mensagem encaminhada, início da mensagem reencaminhada, messaggio inoltrato,
        inizio messaggio inoltrato, doorgestuurd bericht, begin doorgestuurd bericht,
        vidarebefordrat meddelande, vidarebefordrat mejl, videresendt meddelelse,
        videresendt melding, start på videresendt besked, välitetty viesti,
        välitetty viesti alkaa, wiadomość przekazana, treść przekazanej wiadomości,
        początek przekazywanej wiadomości, přeposlaná zpráva, továbbított üzenet,
        mesaj redirecționat, iletilen ileti, pesan yang diteruskan, προωθημένο μήνυμα,
        пересылаемое сообщение, пересланное сообщение, перенаправленное сообщение,
        начало переадресованного сообщения, переслане повідомлення, הודעה שהועברה, 转发的邮件,
        转发邮件, 转发邮件信息, 下面是被转发的邮件, 轉寄的郵件, 転送メッセージ,
        転送されたメッセージ, 전달된 메시지""",
    ORIGINAL_LINE: """
        please type your reply above this line, please reply above this line, reply above this line,
        original message, reply message, ursprüngliche nachricht, originalnachricht,
        message d'origine, message original, mensaje original, mensagem original,
        messaggio originale, oorspronkelijk bericht, ursprungligt meddelande,
        oprindelig meddelelse, opprinnelig melding, alkuperäinen viesti, oryginalna wiadomość,
        wiadomość oryginalna, původní zpráva, eredeti üzenet, orijinal mesaj, pesan asli,
        αρχικό μήνυμα, исходное сообщение, 原始邮件, 邮件原件, 原始郵件, 回复的原邮件,
        元のメッセージ, 원본 메시지, 원본 메일""",
    SENDER: """
        from, von, de, da, van, från, fra, frá, od, lähettäjä, feladó, de la, kimden, gönderen,
        dari, từ, από, от, от кого, від, מאת, من, 发件人, 寄件者, 寄件人, 差出人, 送信者,
        보낸 사람, จาก""",
    HEADER_NAME: """
        subject, sent, cc, betreff, gesendet, objet, envoyé, asunto, enviado, enviado el,
        assunto, enviada em, oggetto, inviato, onderwerp, verzonden, ämne, skickat, emne, sendt,
        aihe, lähetetty, temat, wysłano, předmět, odesláno, tárgy, subiect, konu, subjek, chủ đề,
        θέμα, тема, отправлено, נושא, الموضوع, 主题, 主旨, 发送时间, 件名, 送信日時, 제목,
        보낸 날짜, เรื่อง""",
    WROTE: """
        wrote, writes, schrieb, écrit, escribió, escreveu, scritto, schreef, skrev, kirjoitti,
        napisał, napisała, pisze, napsal, írta, scris, yazdı, menulis, viết, έγραψε, написал,
        написала, пишет, пише, כתב, كتب, 写道, 寫道, 작성""",
    HELLO: """
        hi, hello, hey, dear, greetings, hallo, guten, sehr, liebe, lieber, moin, bonjour,
        bonsoir, salut, cher, chère, hola, buenos, buenas, estimado, estimada, estimados, olá,
        oi, prezado, prezada, prezados, ciao, salve, buongiorno, buonasera, gentile, hoi, beste,
        geachte, hej, hei, cześć, witam, szanowni, dobrý, merhaba, sayın, halo, здравствуйте,
        привет, добрый, уважаемый, уважаемая, שלום, مرحبا, 你好, 您好, こんにちは, 안녕하세요""",
    CLOSING: """
        sent from my iphone, sent from my ipad, get outlook for ios, get outlook for android,
        von meinem iphone gesendet, envoyé de mon iphone, enviado desde mi iphone,
        regards, kind regards, best regards, warm regards, best wishes, best, all the best,
        sincerely, yours sincerely, sincerely yours, yours faithfully, cheers, thanks, thank you,
        many thanks, thanks in advance, thanks and regards, thanks regards,
        mit freundlichen grüßen, mit freundlichen grüssen, freundliche grüße, freundliche grüsse,
        viele grüße, beste grüße, liebe grüße, gruß, mfg, danke, vielen dank, cordialement,
        bien cordialement, bien à vous, merci, merci d'avance, saludos, un saludo,
        saludos cordiales, atentamente, gracias, muchas gracias, atenciosamente, cumprimentos,
        obrigado, obrigada, cordiali saluti, distinti saluti, saluti, grazie,
        met vriendelijke groet, met vriendelijke groeten, groeten, med vänliga hälsningar,
        med vänlig hälsning, med venlig hilsen, med vennlig hilsen, mvh, ystävällisin terveisin,
        terveisin, pozdrawiam, z poważaniem, s pozdravem, üdvözlettel, saygılarımla,
        terima kasih, с уважением, спасибо, з повагою, בברכה, 此致, 谢谢, 祝好, 敬具,
        よろしくお願いします, よろしくお願いいたします, 감사합니다""",
    POINTER: """
        fyi, below, forwarded, forwarding, unten, untenstehende, weitergeleitet, dessous, abajo,
        reenvío, abaixo, encaminho, sotto, inoltro, hieronder, onderstaande, nedan, nedenfor,
        poniżej, ниже, пересылаю, 见下文, 请看下面""",
    FILLER: """
        a, again, all, an, and, any, anyone, asap, at, bump, can, could, follow, following, for,
        further, handle, have, hello, help, hi, i, into, is, it, just, kindly, look, me, more,
        news, on, one, over, pick, please, pls, reminder, reply, see, someone, still, take, team,
        thank, thanks, the, there, this, to, up, update, updates, urgent, us, waiting, with, you,
        your, yours, bitte, danke, das, du, euch, ihr, kannst, könnt, siehe, übernehmen, ci,
        merci, pour, voir, vous, favor, gracias, por, ver, segue, grazie, vedi, graag, zie""",
}

SLOTS: Final = 1 << 12
PHRASE: Final = np.dtype([("key", np.uint32), ("kinds", np.uint32)])
FACTOR: Final = 0x9E3779B97F4A7C15
OPENING_SHIFT: Final = 49


@cache
def phrase_tables() -> tuple[NDArray[np.void], NDArray[np.bool_]]:
    """The phrases' keys and kinds, with open addressing; and by hash, how a phrase may open.

    The keys are those of `lines.key_of`, without filling the table of characters for all scripts.
    """
    slots, openings = [(0, 0)] * SLOTS, np.zeros(1 << 64 - OPENING_SHIFT, np.bool_)
    openings[0] = True
    for kind, phrases in PHRASES.items():
        for phrase in phrases.replace("ς", "σ").split(","):
            state = 0
            for char in phrase:
                if unicodedata.category(char)[0] in "LM":
                    state = (state + ord(char)) * FACTOR % 2**64
                    openings[state >> OPENING_SHIFT] = True
            key = state >> 32
            slot = key % SLOTS
            while slots[slot][0] not in (0, key):
                slot = (slot + 1) % SLOTS
            slots[slot] = key, slots[slot][1] | kind
    return np.array(slots, PHRASE), openings
